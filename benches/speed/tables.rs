//! What is timed against what.

use std::path::Path;
use std::time::Duration;

use proofmark::MadeBy;
use proofmark::internals::bundle::Header;

use crate::measure::{Row, table};
use crate::sessions::{self, Shape};
use crate::support::http::Stub;
use crate::support::session::{SESSION, Session, bundle_under, message};

pub const PROOFMARK: &str = env!("CARGO_BIN_EXE_proofmark");
const VERIFY_RECEIPT: &str = env!("CARGO_BIN_EXE_verify-receipt");
pub const SMALL: usize = 27;
pub const LARGE: usize = 120_000;

pub struct Bench {
    pub peers: Option<String>,
}

type Table = fn(&Bench);

pub const TABLES: [(&str, Table); 15] = [
    ("verify", verify),
    ("import", import),
    ("cold", cold),
    ("set", set),
    ("seal", seal),
    ("record", record),
    ("commands", commands),
    ("content", crate::content::content),
    ("upgrade", crate::upgrade::upgrade),
    ("witness", crate::witness::witness),
    ("reconcile", crate::reconcile::reconcile),
    ("shapes", shapes),
    ("scale", scale),
    ("year", year),
    ("interfaces", crate::interfaces::interfaces),
];

impl Bench {
    fn record_with_peers(&self, stem: &str) -> Vec<Row> {
        self.each_peer(|peer, program| {
            Row::new(format!("{peer}, recording"), program, &format!("record {stem}.log {stem}.{peer}"))
                .writing(&format!("{stem}.{peer}"))
        })
    }

    fn verify_with_peers(&self, stem: &str) -> Vec<Row> {
        self.record_with_peers(stem).iter().for_each(|row| _ = row.run());
        self.each_peer(|peer, program| Row::new(peer, program, &format!("verify {stem}.{peer}")))
    }

    fn each_peer(&self, row: impl Fn(&str, &str) -> Row) -> Vec<Row> {
        self.peers
            .iter()
            .flat_map(|folder| ["nono", "assay", "treeship"].map(|peer| row(peer, &format!("{folder}/{peer}"))))
            .collect()
    }
}

/// Writes the session, and describes it.
fn prepare(shape: Shape, events: usize, stem: &str) -> String {
    let events = sessions::write(shape, events, Path::new(stem));
    let bytes = |extension| std::fs::metadata(format!("{stem}.{extension}")).unwrap().len();
    format!(
        "{events} events of {} bytes on average, a bundle of {:.2} MB",
        bytes("log") / events as u64,
        bytes("jsonl") as f64 / 1e6
    )
}

fn hashing(file: &str) -> Row {
    Row::new("`openssl dgst -sha256`", "openssl", &format!("dgst -sha256 {file}"))
}

/// The made-up connector has a tool that nothing gates, which a policy must declare for `exec` to pass.
pub fn trusting() -> &'static str {
    std::fs::write("tools.toml", "[tools]\nread = [\"inventory/append_note\"]\n").unwrap();
    "--trust key.pub --policy tools.toml"
}

pub fn verifying(label: &str, path: &str) -> Row {
    Row::new(label, PROOFMARK, &format!("verify {path} {}", trusting()))
}

fn both_binaries(path: &str) -> [Row; 2] {
    [
        verifying("`proofmark verify`", path),
        Row::new("`verify-receipt`", VERIFY_RECEIPT, &format!("{path} {}", trusting())),
    ]
}

fn verify(bench: &Bench) {
    let input = prepare(Shape::Typical, LARGE, "large");
    let rows: Vec<_> = [hashing("large.jsonl")]
        .into_iter()
        .chain(both_binaries("large.jsonl"))
        .chain(bench.verify_with_peers("large"))
        .collect();
    table(&format!("Verifying {input}"), 7, &rows);
}

fn import(bench: &Bench) {
    let input = prepare(Shape::Typical, LARGE, "large");
    let ours = Row::new("`proofmark import`", PROOFMARK, "import large.log --key key -o imported.jsonl")
        .writing("imported.jsonl");
    table(
        &format!("Importing {input}"),
        3,
        &[ours].into_iter().chain(bench.record_with_peers("large")).collect::<Vec<_>>(),
    );
}

fn cold(bench: &Bench) {
    let input = prepare(Shape::OneTurn, SMALL, "small");
    table(
        &format!("Cold start: {input}"),
        101,
        &both_binaries("small.jsonl").into_iter().chain(bench.verify_with_peers("small")).collect::<Vec<_>>(),
    );
}

pub fn sealing(folder: &str) -> Row {
    Row::new("`proofmark seal`", PROOFMARK, &format!("seal {folder} --key key --force"))
}

/// A sealed folder of small bundles.
pub fn write_set(folder: &str, bundles: usize) {
    std::fs::create_dir(folder).unwrap();
    for index in 0..bundles {
        sessions::write(Shape::OneTurn, SMALL, Path::new(&format!("{folder}/{index}")));
        std::fs::remove_file(format!("{folder}/{index}.log")).unwrap();
    }
    sealing(folder).run();
}

fn set(_: &Bench) {
    write_set("set", 10_000);
    let all = (0..10_000).map(|index| format!("set/{index}.jsonl")).collect::<Vec<_>>().join(" ");
    table(
        "A set of 10,000 bundles of 29 events",
        7,
        &[hashing(&all), verifying("`proofmark verify`", "set"), sealing("set")],
    );
}

fn seal(_: &Bench) {
    std::fs::create_dir("mixed").unwrap();
    let sizes = [(1, 500_000_000), (10, 100_000_000), (400, 1_000_000), (5000, 20_000)];
    let sizes = sizes.into_iter().flat_map(|(count, size)| std::iter::repeat_n(size, count));
    let mut names = Vec::new();
    for (index, size) in sizes.enumerate() {
        let mut bytes = vec![0u8; size];
        rand::fill(&mut bytes[..]);
        names.push(format!("mixed/{index}.bin"));
        std::fs::write(&names[index], bytes).unwrap();
    }
    table("Sealing 2 GB in 5,411 files", 3, &[hashing(&names.join(" ")), sealing("mixed")]);
    std::fs::remove_dir_all("mixed").unwrap();
}

fn record(_: &Bench) {
    let routes = sessions::chat(500).routes();
    let targets: Vec<_> = routes.0.keys().cloned().collect();
    let server = Stub::start(move |request| {
        std::thread::sleep(Duration::from_millis(20));
        routes.answer(&request.target)
    });
    let url = server.url();
    let in_turn = targets.iter().map(|target| format!("{url}{target}")).collect::<Vec<_>>().join(" ");
    let rows = [
        Row::new("`curl`, one page at a time", "curl", &format!("--silent --fail --noproxy * {in_turn}")),
        Row::new(
            "`proofmark record`",
            PROOFMARK,
            &format!("record {SESSION} --server {url} --key key -o recorded.jsonl"),
        )
        .writing("recorded.jsonl"),
        verifying("`proofmark verify --live`", &format!("recorded.jsonl --live --server {url}")),
    ];
    table("A session of 500 turns, at 20 ms a request", 3, &rows);
}

fn commands(_: &Bench) {
    let input = prepare(Shape::Typical, LARGE, "large");
    std::fs::write("full.toml", include_str!("every-rule.toml")).unwrap();
    let show = |label, more| Row::new(label, PROOFMARK, &format!("show large.jsonl {}{more}", trusting()));
    let rows = [
        verifying("`verify`", "large.jsonl"),
        verifying("`verify --format json`", "large.jsonl --format json"),
        Row::new(
            "`verify`, with every kind of rule",
            PROOFMARK,
            "verify large.jsonl --trust key.pub --policy full.toml",
        ),
        Row::new("`redact`", PROOFMARK, "redact large.jsonl -o redacted.jsonl").writing("redacted.jsonl"),
        show("`show`", ""),
        show("`show --html`", " --html page.html").writing("page.html"),
    ];
    table(&format!("Other commands on {input}"), 5, &rows);
}

fn shapes(_: &Bench) {
    let shapes = [
        ("One turn", Shape::OneTurn, LARGE),
        ("100,000 tiny turns", Shape::TinyTurns, 300_000),
        ("A fork at each of 15,000 levels", Shape::DeepForks, LARGE),
        ("60,000 threads", Shape::Threads, LARGE),
        ("Results of 10 MB", Shape::LargeResults, 100),
        ("One call id throughout", Shape::OneCallId, LARGE),
    ];
    for (name, shape, events) in shapes {
        let input = prepare(shape, events, "shaped");
        table(
            &format!("{name}: {input}"),
            7,
            &[hashing("shaped.jsonl"), verifying("`proofmark verify`", "shaped.jsonl")],
        );
    }
}

fn scale(_: &Bench) {
    let input = prepare(Shape::Typical, 10 * LARGE, "huge");
    let import = Row::new("`proofmark import`", PROOFMARK, "import huge.log --key key -o imported.jsonl")
        .writing("imported.jsonl");
    table(
        &format!("Ten times the size: {input}"),
        3,
        &[hashing("huge.jsonl"), verifying("`proofmark verify`", "huge.jsonl"), import],
    );
}

/// The second table has four times the sessions of the first, and should show four times the time.
fn year(_: &Bench) {
    let mut session = Session::new();
    session.turn([message("Set it.")]).approved("c", "inventory/set_stock", serde_json::json!({}), "{}").done();
    let entries =
        serde_json::to_string(&session.entries().into_iter().map(|(_, value)| value).collect::<Vec<_>>()).unwrap();
    let kinds = || session.entries().into_iter().map(|(kind, _)| kind);
    std::fs::create_dir("year").unwrap();
    for (from, to) in [(0, 25_000), (25_000, 100_000)] {
        for id in (from..to).map(|number| format!("{number:026}")) {
            let values: Vec<serde_json::Value> = serde_json::from_str(&entries.replace(SESSION, &id)).unwrap();
            let bundle = bundle_under(
                &Header::new(MadeBy::Record, Some(id.clone()), None),
                &kinds().zip(values).collect::<Vec<_>>(),
            );
            std::fs::write(format!("year/{id}.jsonl"), bundle).unwrap();
        }
        Row::new("sealing", PROOFMARK, "seal year --key key --force --private").run();
        let listing = |format| {
            Row::new(
                format!("`proofmark writes --format {format}`"),
                PROOFMARK,
                &format!("writes year --format {format} {}", trusting()),
            )
        };
        let rows = [verifying("`proofmark verify`", "year"), listing("csv"), listing("json")];
        table(&format!("A set of {to} sessions with one write each"), 1, &rows);
    }
}
