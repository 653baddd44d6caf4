//! What `seal` refuses to publish.

use base64::Engine as _;

use super::*;

/// Put together here, so that no scanner takes this file for a leak.
fn token() -> String {
    format!("ghp_{}", "a1B2c3".repeat(6))
}

fn seal_file(content: impl AsRef<[u8]>) -> Ran {
    let home = Home::with_key();
    home.write("set/file", content);
    let ran = seal(&home);
    assert_eq!(home.list("set").len(), if ran.code == 0 { 3 } else { 1 });
    assert!(!ran.stderr.contains(&token()) && !ran.stderr.contains("alice"), "{}", ran.stderr);
    ran
}

#[cfg(unix)]
#[test]
fn the_command_that_it_names_fixes_the_leak_and_loses_nothing() {
    for (folder, twin) in [("it's $HOME/", "it's $HOME-public"), ("-x", "./-x-public"), ("taken", "taken-public-2")] {
        let (home, bundle) = (Home::with_key(), approved(&json!({"token": token()}).to_string()).bundle());
        home.write("taken-public/other", "");
        home.write(&format!("{folder}/a.jsonl"), &bundle);
        let ran = home.run(&["seal", "--key", "key", "--", folder]).exits(2).says("a GitHub token in line 11.");
        home.shell(ran.stderr.split('`').nth(1).unwrap()).exits(0);
        home.run(&["seal", "--key", "key", twin]).exits(0);
        verify(&home, &[twin]).exits(0);
        assert_eq!(home.read(&format!("{folder}/a.jsonl")), bundle);
        home.run(&["seal", "--key", "key", "--private", "--", folder]).exits(0);
    }
}

#[test]
fn it_promises_no_redaction_that_would_not_help() {
    let mut session = Session::new();
    session.turn([message("Go.")]).ungated(&token(), "inventory/get_stock", json!({}), "ok").done();
    let cut_short = approved(&token()).bundle().strip_suffix(b"\n").unwrap().to_vec();
    let log = json!({"type": "sandbox.created", "sandbox_id": "v1:local:/home/alice/box"}).to_string().into_bytes();
    for (content, why) in [(session.bundle(), "skeleton"), (cut_short, "not an intact"), (log, "not an intact")] {
        assert!(!seal_file(content).exits(2).says(why).stderr.contains("proofmark redact"));
    }
}

#[test]
fn the_signing_key_is_not_published_by_mistake() {
    seal_file(format!("one\n{}", *support::KEY.to_openssh().unwrap())).exits(2).says("a private key in line 2.");
}

#[test]
fn home_paths_are_found_however_they_are_spelt() {
    for path in [
        "/home/alice",
        "cwd=/Users/alice/work",
        "/root/.config",
        r#""\/home\/alice""#,
        r#""one\n/home/alice""#,
        "file:///home/alice",
        "?dir=%2Fhome%2Falice",
        r"C:\Users\alice",
        r#""c:\\\\Users\\\\alice""#,
        "/mnt/c/Users/alice",
        "/var/home/alice",
        "/home/élise",
        "v1:local:/var/lib/alice/.local/share/trueforge/sandboxes/1",
    ] {
        seal_file(format!("first\n{path}\n")).exits(2).says("a home path in line 2.");
    }
}

#[test]
fn what_only_resembles_a_home_path_is_sealed() {
    seal_file(
        r#"https://example.com/home/page GET /scim/v2/Users/7 /home/<user>/x /home/$USER src/home/view.rs ./root/a
        {base}/home/feed "at home\nnext" "\/api\/home\/feed" chroot/bin ~/x ~/.local/share/x
        "v1:local:/srv/trueforge/1" "v1:local:<redacted-host-path>/1""#,
    )
    .exits(0);
}

#[test]
fn a_credential_is_found_in_uploads_and_in_utf16() {
    let upload = base64::engine::general_purpose::STANDARD.encode(format!("TOKEN={}\n", token()));
    seal_file(approved(&format!("data:text/plain;base64,{upload}")).bundle()).exits(2).says("proofmark redact");
    let wide: Vec<u8> = format!("\u{FEFF}{}", token()).encode_utf16().flat_map(u16::to_le_bytes).collect();
    seal_file(wide).exits(2).says("a GitHub token");
    seal_file(b"\x89PNG\0\0").exits(0).says("Only text is searched");
}

#[test]
fn a_credential_is_found_however_it_is_spelt_and_however_long() {
    let (tail, long) = (&token()[1..], "a1".repeat(600));
    for credential in [
        format!(r"\u0067{tail}"),
        format!(r"\\\\u0067{tail}"),
        format!(r"\x67{tail}"),
        format!("%2567{tail}"),
        format!(r#"\"one\\n{}\""#, token()),
        format!("Bearer {long}"),
        format!("eyJ{long}.eyJ{long}.{long}"),
        format!(r"postgres:\/\/app:{}@db", "hunter2"),
        format!("postgres://app:{}@db", "p%23ss%2Fw0rd"),
    ] {
        for filler in ["word ", "https://example.com/a "] {
            let filler = filler.repeat(300);
            seal_file(format!("{filler}\n{filler}{credential} {filler}")).exits(2).says("in line 2.");
        }
    }
}

#[test]
fn a_credential_is_found_across_the_edge_of_a_read() {
    for before in ((128 << 10) - 45..=128 << 10).step_by(15).chain([(256 << 10) - 20]) {
        for filler in ["\n", "."] {
            let line = if filler == "\n" { before + 1 } else { 1 };
            let content = format!("{}{}{}", filler.repeat(before), token(), filler.repeat(200_000));
            seal_file(content).exits(2).says(&format!("in line {line}."));
        }
    }
}

/// Letters and digits as a machine would draw them.
fn noise(length: usize) -> String {
    "q7ZkT2mWx9LbR4vN".chars().cycle().take(length).collect()
}

#[test]
fn common_credentials_are_found_plain_and_inside_json() {
    let basic = base64::engine::general_purpose::STANDARD.encode(format!("admin:{}", noise(9)));
    let by_name = [
        ("DB_PASSWORD=", 14),
        ("export MYSQL_PWD=", 8),
        ("password: ", 10),
        ("aws_secret_access_key = ", 40),
        ("TRUEFORGE_BASIC_AUTH=admin:", 8),
        ("X-API-Key: ", 40),
        ("Authorization: Token ", 40),
        ("clientSecret: '", 32),
        ("\"access_token\": \"", 24),
        ("?page_token=1234567&apikey=", 32),
        ("Server=db;Pwd=", 10),
        ("<password>", 10),
        ("mysql --password ", 10),
        ("curl -u ann:", 10),
        ("machine a login ann password ", 10),
        ("Cookie: sid=", 32),
        ("SECRET_KEY_BASE=", 64),
        ("OPENAI_KEY=", 30),
        ("_authToken=", 30),
    ];
    let by_shape = [
        ("gsk_", 52),
        ("xai-", 80),
        ("pplx-", 48),
        ("r8_", 37),
        ("nvapi-", 64),
        ("pcsk_", 60),
        ("tvly-", 32),
        ("dtn_", 64),
        ("lsv2_pt_", 32),
        ("glrt-", 20),
        ("xapp-1-", 40),
        ("whsec_", 32),
        ("GOCSPX-", 28),
        ("ya29.", 80),
        ("shpat_", 32),
        ("dop_v1_", 64),
        ("hvs.", 90),
        ("glsa_", 40),
        ("sntrys_", 60),
        ("ATATT3", 180),
        ("lin_api_", 40),
        ("ntn_", 46),
        ("dckr_pat_", 27),
        ("sbp_", 40),
        ("sq0atp-", 22),
        ("dp.pt.", 43),
        ("AccountKey=", 86),
        ("bot123456789:AA", 33),
        ("hooks.slack.com/services/T0000AAAA/B0000BBBB/", 24),
        ("discord.com/api/webhooks/123/", 68),
    ];
    let others = [
        format!("Authorization: Basic {basic}"),
        format!("postgres://app:{}${}@db/x", noise(5), noise(4)),
        format!("SG.{}.{}", noise(22), noise(43)),
        ["DB_PASSWORD", "correcthorse"].join("="),
    ];
    let home = Home::with_key();
    let secrets = by_name.iter().chain(&by_shape).map(|(start, length)| format!("{start}{}", noise(*length)));
    let secrets: Vec<_> = secrets.chain(others).collect();
    for (number, secret) in secrets.iter().enumerate() {
        home.write(&format!("set/plain-{number}"), format!("first\n{secret}\n"));
        home.write(&format!("set/nested-{number}"), json!(json!(format!("first\n{secret}\n")).to_string()).to_string());
    }
    let said = seal(&home).exits(2).stderr;
    for (number, secret) in secrets.iter().enumerate() {
        assert!(["plain", "nested"].iter().all(|form| said.contains(&format!("{form}-{number} shows"))), "{secret}");
    }
    assert!(!said.contains(&noise(8)));
}

#[test]
fn placeholders_and_programs_are_sealed() {
    let lines = [
        "Set DB_PASSWORD=<your password> and X-API-Key: $KEY before you start.",
        "DB_PASSWORD=${DB_PASSWORD} API_KEY=$OPENAI_API_KEY TOKEN=$(cat token) SECRET=%SECRET_1%",
        "API_KEY=your-api-key-here PASSWORD=changeme PASSWORD=******** api_key: YOUR_API_KEY_123",
        "token: ${{ secrets.GITHUB_TOKEN }} password: {{db_password}} PASSWORD=[REDACTED]",
        r#"password = os.environ["DB_PASSWORD"]; apiKey: process.env.OPENAI_API_KEY, secret = getSecretValue(name2)"#,
        r#"{"password":{"type":"string"},"password":"string","max_tokens":4096000,"token":null}"#,
        r#"{"next_page_token":"eyJvZmZzZXQiOjEwMH0x","idempotency_key":"9f8b7c6d5e4f3a2b1c0d","key":"2027/01/report-0001.csv"}"#,
        "aws_secret_access_key = wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY",
        "postgres://app:$DB_PASSWORD@db postgres://app:****@db Authorization: Basic dXNlcjpwYXNzd29yZA==",
        "Enter your password: anything will do. The secret ingredient2000 is a token gesture. PWD=/srv/app1 pass: 12tests",
        "hooks.slack.com/services/T00000000/B00000000/XXXXXXXXXXXXXXXXXXXXXXXX docker run -u 1000:1000000",
    ];
    for line in lines {
        assert_eq!(seal_file(line).code, 0, "{line}");
    }
}

#[test]
fn no_redacted_capture_is_stopped() {
    let home = Home::with_key();
    for capture in support::captures::Capture::all() {
        capture.try_bundle().into_iter().for_each(|bundle| home.write(&format!("in/{}.jsonl", capture.name), bundle));
    }
    home.run(&["redact", "in", "-o", "set", "--keep", "arguments,messages,tools,instructions"]).exits(0);
    seal(&home).exits(0);
}

#[test]
fn our_own_pages_are_sealed_though_their_colours_have_a_passwords_name() {
    let home = Home::with_key();
    home.write("set/a.jsonl", passing());
    home.run_line("show set/a.jsonl --trust key.pub --html set/a.html").exits(0);
    assert!(home.text("set/a.html").contains("--pass: #"));
    home.run_line("seal set --key key").exits(0);
    for password in [
        "db-pass: #17693f",
        "--db-pass=#17693f",
        "--db-pass: #17693z",
        "--db-pass: '#17693f'",
        "--db-pass: #17693f;Xk29f",
    ] {
        seal_file(password).exits(2).says("a password");
    }
}
