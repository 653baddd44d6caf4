//! `--enforce`, against a TrueForge that is frozen at the moment when it sends a call.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use proofmark::internals::witness::Refusal;
use serde_json::{Value, json};

use super::rig::{Log, McpServer, Running, arguments, call, raw, reply, request};
use crate::support::home::Home;
use crate::support::http::{Response, Stub};
use crate::support::session::{SESSION, Session, allow, deny, message};

/// Holds sessions of the agent `clerk` under the ids `s0`, `s1` and so on, and lists them in that order.
struct Forge {
    sessions: Arc<Mutex<Vec<Session>>>,
    /// Each listing takes the last of these, if any is left, as all that it holds from then on.
    upcoming: Arc<Mutex<Vec<Session>>>,
    stub: Stub,
}

impl Forge {
    fn start() -> Self {
        let [sessions, upcoming]: [Arc<Mutex<Vec<Session>>>; 2] = Default::default();
        let (held, next) = (sessions.clone(), upcoming.clone());
        let stub = Stub::start(move |request| {
            let mut sessions = held.lock().unwrap();
            let Some(rest) = request.target.strip_prefix("/api/v1/sessions/s") else {
                next.lock().unwrap().pop().into_iter().for_each(|session| *sessions = vec![session]);
                let start = request.target.split_once("page_token=").map_or(0, |(_, token)| token.parse().unwrap());
                let row =
                    |(index, session): (usize, &Session)| json!({"id": format!("s{index}"), "updated_at": session.now});
                let rows: Vec<_> = sessions.iter().enumerate().skip(start).take(25).map(row).collect();
                let next = (start + 25 < sessions.len()).then(|| (start + 25).to_string());
                return Response::Json(200, json!({"data": rows, "pagination": {"next_page_token": next}}).to_string());
            };
            let Some((index, rest)) = rest.split_once('/') else {
                let agent = json!({"type": "reference", "id": "a1", "name": "clerk"});
                return Response::Json(200, json!({"data": {"id": format!("s{rest}"), "agent": agent}}).to_string());
            };
            sessions[index.parse::<usize>().unwrap()].routes().answer(&format!("/api/v1/sessions/{SESSION}/{rest}"))
        });
        Self { sessions, upcoming, stub }
    }

    fn holds(&self, sessions: &[&Session]) {
        *self.sessions.lock().unwrap() = sessions.iter().copied().cloned().collect();
    }
}

struct Rig {
    witness: Running,
    home: Home,
    server: McpServer,
    forge: Forge,
}

impl Rig {
    fn start(policy: &str) -> Self {
        Self::before(McpServer::start(), policy)
    }

    fn before(server: McpServer, policy: &str) -> Self {
        let (home, forge) = (Home::new(), Forge::start());
        home.write("policy.toml", format!("{policy}\n[tools]\nforbid = ['inventory/delete_item']"));
        Self { witness: Self::witness(&home, &server.target(), &forge), home, server, forge }
    }

    fn witness(home: &Home, target: &str, forge: &Forge) -> Running {
        let more = ["--enforce", "--server", &forge.stub.url(), "--policy", "policy.toml"];
        Running::of(&mut home.command(&arguments(target, &more)))
    }

    fn kill_and_restart(self) -> Self {
        drop(self.witness);
        Self { witness: Self::witness(&self.home, &self.server.target(), &self.forge), ..self }
    }

    /// What becomes of the write while TrueForge holds this session.
    fn write_in(&self, session: &Session) -> &'static str {
        self.forge.holds(&[session]);
        self.outcome(self.witness.post(call("set_stock", bolts())))
    }

    fn outcome(&self, request: reqwest::blocking::RequestBuilder) -> &'static str {
        let before = self.server.calls().len();
        let (status, text) = reply(request);
        if self.server.calls().len() > before {
            return "ran";
        }
        assert!(status == 200 && text.contains(r#""isError":true"#), "{status} {text}");
        let reasons = ["already ran", "nobody has approved", "could not be checked", "forbids"];
        reasons.into_iter().find(|reason| text.contains(reason)).unwrap()
    }
}

fn bolts() -> Value {
    json!({"sku": "bolt", "quantity": 55})
}

/// A session whose events are all later than the start of the witness.
fn begun() -> Session {
    let mut session = Session::new();
    session.now = jiff::Timestamp::now();
    session.turn([message("Go.")]);
    session
}

fn asking(session: &mut Session) -> &mut Session {
    session.call("c", "inventory/set_stock", bolts()).request("c")
}

fn allowed() -> Session {
    asking(&mut begun()).done().turn([allow("c")]).clone()
}

#[test]
fn an_allow_lets_one_write_through_once_even_across_a_kill() {
    let (rig, session) = (Rig::start(""), allowed());
    assert_eq!([rig.write_in(&session), rig.write_in(&session)], ["ran", "already ran"]);
    let rig = rig.kill_and_restart();
    assert_eq!(rig.write_in(&session), "already ran");
    rig.witness.stop().exits(0).says("Refused inventory/set_stock: already-ran");

    let log = Log::of(&rig.home);
    assert_eq!(log.refusals(), [None, Some(Refusal::AlreadyRan), Some(Refusal::AlreadyRan)]);
    let spent = log.calls()[0].allow.clone().unwrap();
    assert_eq!((&*spent.session, &*spent.call, spent.standing), ("s0", "c", false));
}

#[test]
fn of_many_copies_at_once_one_runs() {
    let rig = Rig::start("");
    rig.forge.holds(&[&allowed()]);
    std::thread::scope(|scope| (0..8).for_each(|_| drop(scope.spawn(|| rig.witness.call("set_stock", bolts())))));
    assert_eq!(rig.server.calls().len(), 1);
}

#[test]
fn nothing_but_an_allow_that_is_being_acted_on_will_do() {
    let rig = Rig::start("");
    let cases = [
        ("no call", begun().call("x", "exec", json!({"command": "true"})).clone()),
        ("ungated", begun().call("c", "inventory/set_stock", bolts()).clone()),
        ("waiting", asking(&mut begun()).clone()),
        ("denied", asking(&mut begun()).done().turn([deny("c")]).clone()),
        ("answered", allowed().respond("c", "ok").clone()),
        ("cancelled", allowed().end("cancelled").clone()),
        ("its id used again", allowed().respond("c", "ok").call("c", "inventory/set_stock", bolts()).clone()),
        (
            "another connector",
            begun().call("c", "staging/set_stock", bolts()).request("c").done().turn([allow("c")]).clone(),
        ),
    ];
    for (name, session) in cases {
        assert_eq!(rig.write_in(&session), "nobody has approved", "{name}");
    }
    rig.forge.holds(&[&allowed()]);
    let other = [call("set_stock", json!({"sku": "bolt", "quantity": 56})), call("append_note", bolts())];
    assert_eq!(other.map(|body| rig.outcome(rig.witness.post(body))), ["nobody has approved"; 2]);
    assert_eq!(rig.outcome(rig.witness.post(call("delete_item", bolts()))), "forbids");
    assert_eq!(reply(rig.witness.post(request("stock/reset"))).0, 403);
    assert_eq!(rig.write_in(&allowed()), "ran");
}

#[test]
fn a_resumed_turn_and_a_second_allow_on_another_branch_are_repeats() {
    let rig = Rig::start("");
    let session = allowed();
    assert_eq!(rig.write_in(&session), "ran");
    assert_eq!(rig.write_in(session.clone().end("cancelled").turn([])), "already ran");
    assert_eq!(
        rig.write_in(session.clone().respond("c", "ok").done().turn_after(Some(0), [allow("c")])),
        "already ran"
    );
    // Another call with the same id and arguments has an allow of its own.
    assert_eq!(rig.write_in(asking(session.clone().respond("c", "ok")).done().turn([allow("c")])), "ran");
}

#[test]
fn a_resumed_write_runs_only_if_the_log_shows_that_it_had_not() {
    let rig = Rig::start("");
    let mut older = Session::new();
    older.now = jiff::Timestamp::UNIX_EPOCH + std::time::Duration::from_secs(60);
    assert_eq!(
        rig.write_in(asking(older.turn([message("Go.")])).done().turn([allow("c")]).end("cancelled").turn([])),
        "already ran"
    );
    assert_eq!(rig.write_in(allowed().end("cancelled").turn([])), "ran");
}

#[test]
fn a_run_that_did_not_enforce_or_serve_the_connector_does_not_show_that_an_allow_is_unspent() {
    for served_it in [true, false] {
        let (home, server, forge) = (Home::new(), McpServer::start(), Forge::start());
        home.write("policy.toml", "[tools]\nwrite = ['inventory/set_stock']");
        let earlier = match served_it {
            true => Running::start(&home, &server, &[]),
            false => Rig::witness(&home, &server.target().replacen("inventory", "mail", 1), &forge),
        };
        earlier.call("set_stock", bolts());
        earlier.stop().exits(0);
        // The allow is let go in the fifth event, which is to be just before that run stopped.
        let mut session = Session::new();
        session.now = Log::of(&home).segments[0].until() - std::time::Duration::from_millis(5001);
        asking(session.turn([message("Go.")])).done().turn([allow("c")]).end("cancelled").turn([]);
        let rig = Rig { witness: Rig::witness(&home, &server.target(), &forge), home, server, forge };
        assert_eq!(rig.write_in(&session), "already ran");
    }
}

#[test]
fn an_allow_inside_the_turn_counts_and_so_does_one_through_call_tool() {
    assert_eq!(Rig::start("").write_in(asking(&mut begun()).event(allow("c"))), "ran");
    let wrapped = json!({"mcp_server": "inventory", "tool_name": "set_stock", "input": bolts()});
    assert_eq!(
        Rig::start("").write_in(begun().call("c", "call_tool", wrapped).request("c").done().turn([allow("c")])),
        "ran"
    );
}

#[test]
fn a_standing_approval_counts_only_if_the_policy_accepts_it_and_it_is_in_force() {
    let under = |expire_at: Option<jiff::Timestamp>| {
        let action = json!({"type": "allow_session", "expire_at": expire_at});
        let policies = json!([{"server_name": "inventory", "name": "set_stock", "action": action}]);
        let mut session = Session::new();
        session.now = jiff::Timestamp::now() - std::time::Duration::from_secs(600);
        session.turn([message("Go.")]).event(json!({"type": "user.tool_approval_policy", "policies": policies}));
        session.call("c", "inventory/set_stock", bolts()).clone()
    };
    assert_eq!(Rig::start("").write_in(&under(None)), "nobody has approved");
    let (rig, minute) = (Rig::start("[approvals]\nstanding = 'accept'"), std::time::Duration::from_secs(60));
    assert_eq!(rig.write_in(&under(Some(jiff::Timestamp::now() - minute))), "nobody has approved");
    // One that a connection only lists has no origin in the events.
    let terms = json!({"type": "allow_session", "expire_at": jiff::Timestamp::now() + 5 * minute});
    let connector = json!({"name": "inventory", "approval_policies": {"set_stock": terms}});
    let mut listed = begun();
    listed.event(json!({"type": "mcp.initialize", "mcp_servers": [connector]})).call(
        "c",
        "inventory/set_stock",
        bolts(),
    );
    assert_eq!(rig.write_in(&listed), "nobody has approved");
    assert_eq!(rig.write_in(&under(Some(jiff::Timestamp::now() + 5 * minute))), "ran");
    assert_eq!(rig.write_in(&under(None)), "already ran");
}

#[test]
fn an_allow_that_is_too_old_for_the_policy_does_not_count() {
    let (rig, mut late) = (Rig::start("[approvals]\nmax_age = '1m'"), begun());
    asking(&mut late).done().now += std::time::Duration::from_secs(120);
    assert_eq!(rig.write_in(late.turn([allow("c")])), "nobody has approved");
    assert_eq!(rig.write_in(&allowed()), "ran");
}

#[test]
fn a_session_that_is_known_by_its_mcp_id_cannot_use_anothers_allow() {
    let rig = Rig::start("");
    let (id, mut intruder) = (rig.witness.connect(), begun());
    let connected = json!([{"name": "inventory", "id": "inventory", "session_id": id}]);
    intruder.event(json!({"type": "mcp.initialize", "mcp_servers": connected})).call(
        "c",
        "inventory/set_stock",
        bolts(),
    );
    rig.forge.holds(&[&allowed(), &intruder, &allowed()]);
    let write = |id: &str| rig.outcome(rig.witness.post(call("set_stock", bolts())).header("mcp-session-id", id));
    assert_eq!([write(&id), write(&id)], ["nobody has approved"; 2]);
    let unstored = rig.witness.connect();
    assert_eq!([write(&unstored), write(&unstored), write(&unstored)], ["ran", "ran", "already ran"]);
}

#[test]
fn an_allow_that_is_stored_a_moment_after_its_call_is_found() {
    let rig = Rig::start("");
    *rig.forge.upcoming.lock().unwrap() = vec![allowed(), begun()];
    assert_eq!(rig.write_in(&begun()), "ran");
}

#[test]
fn a_session_that_was_idle_is_asked_again_once_it_has_a_new_turn() {
    let (rig, mut session) = (Rig::start(""), begun());
    assert_eq!(rig.write_in(asking(&mut session).done()), "nobody has approved");
    // It counts as idle only when it is seen so again, a second or more later.
    std::thread::sleep(std::time::Duration::from_secs(1));
    assert_eq!(rig.write_in(&session), "nobody has approved");
    assert_eq!(rig.write_in(session.turn([allow("c")])), "ran");
}

#[test]
fn an_allow_is_found_behind_many_later_sessions() {
    let (rig, idle, session) = (Rig::start(""), begun().done().clone(), allowed());
    rig.forge.holds(&[vec![&idle; 60], vec![&session]].concat());
    assert_eq!(rig.outcome(rig.witness.post(call("set_stock", bolts()))), "ran");
}

#[test]
fn without_trueforge_reads_go_on_and_writes_do_not() {
    let (home, server) = (Home::new(), McpServer::start());
    let forge = Stub::start(|_| Response::error(401, "Sign in"));
    let start = || Running::start(&home, &server, &["--enforce", "--server", &forge.url()]);
    start().connect();
    // The annotations come from the log of the run before.
    let witness = start();
    assert!(witness.call("set_stock", bolts()).1.contains("could not be checked"));
    witness.call("get_stock", json!({}));
    assert_eq!(server.calls(), [json!({"name": "get_stock", "arguments": {}})]);
    witness.stop().exits(0).says("cannot ask TrueForge");
}

#[test]
fn an_allow_outlives_the_servers_session() {
    let forgotten = Arc::new(AtomicBool::new(false));
    let has_forgotten = forgotten.clone();
    let server = McpServer::with(move |_, _| has_forgotten.load(Ordering::SeqCst).then(|| raw(404, "", "")));
    let rig = Rig::before(server, "");
    let write = |id: String| rig.witness.post(call("set_stock", bolts())).header("mcp-session-id", id);
    let stale = write(rig.witness.connect());
    forgotten.store(true, Ordering::SeqCst);
    rig.forge.holds(&[&allowed()]);
    assert_eq!((reply(stale).0, rig.server.calls().len()), (404, 0));
    forgotten.store(false, Ordering::SeqCst);
    assert_eq!(rig.outcome(write(rig.witness.connect())), "ran");
}

#[test]
fn an_allow_is_not_spent_on_a_write_that_was_never_sent() {
    let reserved = tokio::net::TcpSocket::new_v4().unwrap();
    reserved.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let Rig { witness, home, server, forge } = Rig::start("");
    witness.stop();
    forge.holds(&[&allowed()]);
    let witness = Rig::witness(&home, &format!("inventory=http://{}", reserved.local_addr().unwrap()), &forge);
    assert_eq!([witness.call("set_stock", bolts()).0, witness.call("set_stock", bolts()).0], [502, 502]);
    witness.stop();
    let rig = Rig { witness: Rig::witness(&home, &server.target(), &forge), home, server, forge };
    assert_eq!(rig.write_in(&allowed()), "ran");
}

#[test]
fn the_sections_in_force_for_the_session_hold_at_the_gate() {
    let under = |limit: &str, rule: &str| Rig::start(&format!("[[when]]\n{limit}\n{rule}"));
    let forbid = "tools.forbid = ['inventory/set_stock']";
    assert_eq!(under("since = 2020-01-01", forbid).write_in(&allowed()), "forbids");
    assert_eq!(under("until = 2020-01-01", forbid).write_in(&allowed()), "ran");
    assert_eq!(under("agents = 'clerk'", forbid).write_in(&allowed()), "nobody has approved");
    assert_eq!(under("agents = 'buyer'", forbid).write_in(&allowed()), "ran");

    let mut late = begun();
    asking(&mut late).done().now += std::time::Duration::from_secs(120);
    let rig = under("agents = 'clerk'", "approvals.max_age = '1m'");
    assert_eq!(rig.write_in(late.turn([allow("c")])), "nobody has approved");
}
