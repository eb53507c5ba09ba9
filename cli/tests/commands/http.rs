//! The network's options.

use std::io::ErrorKind;
use std::net::TcpListener;

use crate::support::{Process, Shell, succeeded};

const FETCH: &str = "require('lunatik').fetch({ url = URL, timeout = 20 }, function(it, _, kind)
    print(it and it.text or kind)
end)";

fn free_address() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    (listener, address)
}

#[test]
fn a_host_is_reached_only_when_named_and_never_through_a_proxy() {
    let (shell, (proxy, proxy_address), (_, address)) = (Shell::new(), free_address(), free_address());
    shell.write("site.lua", "print(require('lunatik').serve(function(it) it:respond(200, it.path) end).url)");
    let public = format!("http://{address}/behind/");
    let serve = ["run", "--allow", "net", "--listen", &address, "--public-url", &public, "site.lua"];
    let mut site = Process::spawn(&mut shell.command(&serve));
    let mut lines = site.lines();
    let url = lines.next().unwrap();
    assert!(url.starts_with(&public), "{url}");

    shell.write("fetch.lua", FETCH.replace("URL", &format!("'{url}/here'")));
    for (allowed, wanted) in [(&proxy_address, "refused\n"), (&address, "/here\n")] {
        let mut command = shell.command(&["run", "--allow", "net", "fetch.lua"]);
        command.args(["--allow-host", &proxy_address, "--allow-host", allowed]);
        for name in ["ALL_PROXY", "HTTP_PROXY", "http_proxy"] {
            command.env(name, format!("http://{proxy_address}"));
        }
        assert_eq!(
            succeeded(command.env_remove("NO_PROXY").env_remove("no_proxy").output().unwrap()),
            wanted
        );
    }
    proxy.set_nonblocking(true).unwrap();
    assert_eq!(proxy.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}
