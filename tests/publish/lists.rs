//! Checksum lists as other tools write them.

use proofmark::Digest;
use proofmark::internals::sets::List;
use proofmark::internals::trust::Purpose;
use proptest::prelude::*;

use super::*;

fn one(name: &str) -> List {
    List([(name.to_owned(), Digest::of(""))].into())
}

fn parse(text: &str) -> proofmark::Result<List> {
    let digest = Digest::of("").to_string();
    List::parse(&text.replace("{d}", &digest).replace("{D}", &digest.to_uppercase()))
}

#[test]
fn every_common_spelling_is_read() {
    for text in [
        "{d}  a/b c",
        "{d} *a/b c\r\n",
        "{D} a/b c\n",
        "# made by hand\n\n  {d}  ./a//b c\n{d}  a/b c\n",
        "SHA256 (a/b c) = {d}\r\n",
        "SHA2-256(a/b c)= {D}\n",
    ] {
        assert_eq!(parse(text), Ok(one("a/b c")), "{text}");
    }
    assert_eq!(parse(r"\{d}  a\\b\nc\r"), Ok(one("a\\b\nc\r")));
    assert_eq!(parse(r"{d}  a\nb"), Ok(one(r"a\nb")));
    assert_eq!(parse(r"\SHA256 (a) = \\b) = {d}"), Ok(one(r"a) = \b")));
}

#[test]
fn a_bad_line_refuses_the_whole_list() {
    let other = format!("{}  ./fine", Digest::of("other"));
    for (line, why) in [
        ("junk", "not a SHA-256"),
        ("{d}", "not a SHA-256"),
        ("{d}  ", "not a SHA-256"),
        ("{d}0  a", "not a SHA-256"),
        ("{d}{d}  a", "not a SHA-256"),
        ("MD5 (a) = {d}", "not a SHA-256"),
        (r"\{d}  a\x", "not a SHA-256"),
        ("{d}  a\r{d}  b", "carriage return"),
        ("{d}  ../a", "leads out"),
        ("{d}  a/../../b", "leads out"),
        ("{d}  /a", "leads out"),
        ("{d}  ./SHA256SUMS", "it lists SHA256SUMS"),
        (&other, "another digest"),
    ] {
        let message = parse(&format!("{{d}}  fine\n{line}\n")).unwrap_err().message;
        assert!(message.starts_with("line 2: ") && message.contains(why), "{line}: {message}");
    }
}

#[test]
fn a_signature_does_not_excuse_a_malformed_line() {
    let home = with_set();
    let list = home.text("set/SHA256SUMS");
    let resaved = format!("\u{FEFF}{}", list.replace('\n', " \r\n"));
    for (list, exit, words) in [
        (resaved, 0, "sha256sums"),
        (format!("{list}junk\n"), 2, "not a SHA-256 checksum line"),
        (String::new(), 2, "lists no files"),
    ] {
        home.write("set/SHA256SUMS.sig", support::KEY.sign(Purpose::File, list.as_bytes()).unwrap());
        home.write("set/SHA256SUMS", list);
        verify(&home, &["set"]).exits(exit).says(words);
    }
}

#[test]
fn a_list_past_the_limit_is_refused() {
    let home = with_set();
    std::fs::File::create(home.path("set/SHA256SUMS")).unwrap().set_len(4 << 30).unwrap();
    verify(&home, &["set"]).exits(2).says("over the limit");
}

proptest! {
    #![proptest_config(support::seeded(500))]

    #[test]
    fn what_is_written_is_read_back(name in r"[a-b *#()=é\\\n\r\t-]{1,6}(/[a-b \\\n]{1,3})?") {
        prop_assert_eq!(List::parse(&one(&name).text()), Ok(one(&name)));
    }

    #[test]
    fn no_text_yields_a_path_out_of_the_folder(line in r"\\?(\{d\} [ *]?|SHA256 \()[./a\\né]{0,8}(\) = \{d\})?") {
        for name in parse(&line).unwrap_or_default().0.keys() {
            prop_assert!(name.split('/').all(|step| !matches!(step, "" | "." | "..")));
        }
    }
}
