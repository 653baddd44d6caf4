//! The flows of the live test on the stand-in: directly, and through nginx with basic auth and a path prefix.

use std::net::{TcpListener, TcpStream};

use crate::recorder::flows;
use crate::recorder::site::{Follower, Site, until};
use crate::recorder::stand_in::StandIn;
use crate::support::http::Response;

fn both_flows(server: &StandIn, site: &Site) {
    flows::deny_then_allow(site);
    flows::follow_through_change_restart_and_deletion(site, || {
        server.hook(|_, _| Some(Response::bytes("")));
        site.awaits("told.txt", "error: ", 1);
        server.forge().hook = None;
        site.awaits("told.txt", "recording has resumed", 1);
    });
}

#[test]
fn the_flows_work_where_a_decision_starts_a_turn() {
    let (server, site) = StandIn::start();
    both_flows(&server, &site);
}

#[test]
fn the_flows_work_where_a_turn_pauses_in_place() {
    let (server, site) = StandIn::start();
    server.forge().version = "0.185.1";
    both_flows(&server, &site);
    assert!(server.forge().requests.iter().any(|request| request.starts_with("POST") && request.ends_with("/events")));
}

#[test]
#[ignore = "needs nginx"]
fn the_flows_work_through_nginx() {
    let (server, mut site) = StandIn::start();
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let spools =
        ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|name| format!("{name}_temp_path {name};")).concat();
    let upstream = server.stub.url();
    site.home.write("users", "auditor:{PLAIN}open-sesame\n");
    site.home.write(
        "nginx.conf",
        format!(
            "daemon off; master_process off; pid nginx.pid; events {{}}
             http {{ access_log off; {spools} server {{ listen {address};
               location /forge/ {{
                 auth_basic TrueForge; auth_basic_user_file users;
                 proxy_pass {upstream}/; proxy_http_version 1.1; proxy_buffering off;
             }} }} }}"
        ),
    );
    let arguments = ["-p", site.home.root().to_str().unwrap(), "-c", "nginx.conf", "-e", "nginx.log"];
    let _nginx = Follower(site.home.program("nginx", &arguments).spawn().expect("this test needs nginx on PATH"));
    until("nginx", || TcpStream::connect(address).is_ok());

    site.environment = vec![("TRUEFORGE_BASE_URL", format!("http://{address}/forge"))];
    site.run(&["doctor"]).exits(1).says("401").says("TRUEFORGE_BASIC_AUTH");
    site.run(&["record", "--follow", "-o", "refused"]).exits(2).says("401");
    site.environment.push(("TRUEFORGE_BASIC_AUTH", "auditor:open-sesame".to_owned()));
    site.run(&["doctor"]).exits(0);
    both_flows(&server, &site);
    assert!(!["s.jsonl", "told.txt", "found.txt"].iter().any(|name| site.text(name).contains("open-sesame")));
}
