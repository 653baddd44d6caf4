//! Naming a proxy setting that cannot work, which would otherwise look like a server that is down.

use reqwest::Url;

/// Advice, if the variable that chooses the proxy for `address` names a kind that is not supported.
/// Its value may hold a password, so only its scheme is repeated.
pub(super) fn unsupported_setting(address: &Url, variable: impl Fn(&str) -> Option<String>) -> Option<String> {
    let is_secure = address.scheme() == "https";
    let own = if is_secure { ["HTTPS_PROXY", "https_proxy"] } else { ["HTTP_PROXY", "http_proxy"] };
    let mut names = own.into_iter().chain(["ALL_PROXY", "all_proxy"]);
    let (name, value) = names.find_map(|name| Some((name, variable(name).filter(|value| !value.is_empty())?)))?;
    let scheme = value.split_once("://")?.0.to_ascii_lowercase();
    // No certificates are loaded for a plain server, so a proxy's own could not be checked.
    let is_supported = scheme == "http" || (scheme == "https" && is_secure);
    (!is_supported).then(|| {
        format!(
            "{name} names a {scheme:.12}:// proxy, which is not supported: give an http:// one, or list this server in NO_PROXY"
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn advice(address: &str, variables: &[(&str, &str)]) -> Option<String> {
        let variable = |wanted: &str| Some(variables.iter().find(|(name, _)| *name == wanted)?.1.to_owned());
        unsupported_setting(&address.parse().unwrap(), variable)
    }

    #[test]
    fn only_the_setting_in_use_is_named_and_never_its_password() {
        let socks = ("all_proxy", "SOCKS5://me:s3cr3t@proxy.example");
        let named = advice("https://forge.example", &[socks, ("HTTP_PROXY", "http://proxy.example")]).unwrap();
        assert!(named.starts_with("all_proxy names a socks5:// proxy") && !named.contains("s3cr3t"), "{named}");
        assert_eq!(advice("https://forge.example", &[socks, ("https_proxy", "proxy.example:3128")]), None);
        assert_eq!(advice("https://forge.example", &[("HTTPS_PROXY", "https://proxy.example")]), None);
        assert!(advice("http://forge.example", &[("HTTP_PROXY", "https://proxy.example")]).is_some());
    }
}
