use std::net::UdpSocket;
use std::process::Command;
use std::time::{Duration, Instant};

use etherparse::PacketBuilder;
use lunatik::control::{Client, SocketPath};
use lunatik::{LoadOptions, Source};
use pcap_file::DataLink;
use pcap_file::pcap::{PcapHeader, PcapPacket, PcapReader, PcapWriter};

use crate::support::{Running, Scratch, TIMEOUT, script, shipped};

fn filter() -> Scratch {
    Scratch::new(env!("CARGO_BIN_EXE_packet-filter"))
}

fn tcp(port: u16, payload: &[u8]) -> Vec<u8> {
    let (ip, mut bytes) =
        (PacketBuilder::ethernet2([2; 6], [4; 6]).ipv4([192, 0, 2, 1], [192, 0, 2, 2], 64), Vec::new());
    ip.tcp(4000, port, 1, 1024).write(&mut bytes, payload).unwrap();
    bytes
}

fn record(bytes: &[u8]) -> PcapPacket<'_> {
    PcapPacket::new(Duration::from_secs(1), bytes.len() as u32, bytes).unwrap()
}

fn capture(packets: &[Vec<u8>]) -> Vec<u8> {
    let mut writer = PcapWriter::new(Vec::new()).unwrap();
    for packet in packets {
        writer.write_packet(&record(packet)).unwrap();
    }
    writer.into_inner()
}

fn packets_in(capture: &[u8]) -> Vec<Vec<u8>> {
    PcapReader::new(capture).unwrap().into_iter().map(|packet| packet.unwrap().data().into()).collect()
}

fn rules(body: &str) -> String {
    let parameters =
        "integer protocol, string from, integer fromPort, string to, integer port, integer length";
    script(&format!("integer accept({parameters}) {{ {body} }}"))
}

fn connect(scratch: &Scratch) -> Client {
    let start = Instant::now();
    loop {
        match Client::connect(&SocketPath::choose(Some(scratch.path("socket")))) {
            Ok(client) => return client,
            Err(error) => assert!(start.elapsed() < TIMEOUT, "{error}"),
        }
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// What `lunatik load filter new.lsl --as rules` sends.
fn swap(client: &mut Client, body: &str) -> lunatik::Result<()> {
    let options = LoadOptions { name: Some("rules".into()), ..LoadOptions::default() };
    client.load("filter", &[Source::new("new.lsl", rules(body))], &options)
}

fn accepts(running: &Running) -> bool {
    running.line().contains(" accept ")
}

#[test]
fn the_shipped_rules_judge_a_capture() {
    let (ip, mut dns) = (PacketBuilder::ethernet2([2; 6], [4; 6]).ipv6([0x11; 16], [0; 16], 64), Vec::new());
    ip.udp(53, 999).write(&mut dns, b"?").unwrap();
    let packets = [tcp(443, b""), tcp(22, b""), tcp(80, b"SSH-2.0"), dns, vec![0xff; 9], tcp(25, b"SSH")];
    let scratch = filter();
    scratch.write("in", capture(&packets));

    let (out, errors) = scratch.run(&[&shipped("packet-filter/web.lsl"), "--read=in", "--write=web"], 0);
    assert_eq!(
        out,
        "1 accept tcp 192.0.2.1.4000 > 192.0.2.2.443, 54 bytes\n\
         2 drop tcp 192.0.2.1.4000 > 192.0.2.2.22, 54 bytes\n\
         3 accept tcp 192.0.2.1.4000 > 192.0.2.2.80, 61 bytes\n\
         4 accept udp 1111:1111:1111:1111:1111:1111:1111:1111.53 > ::.999, 63 bytes\n\
         5 drop not IP, 9 bytes\n\
         6 drop tcp 192.0.2.1.4000 > 192.0.2.2.25, 57 bytes\n"
    );
    assert_eq!(errors, "3 accepted, 3 dropped\n");
    assert_eq!(scratch.read("web"), capture(&[0, 2, 3].map(|n| packets[n].clone())));

    scratch.run(&[&shipped("packet-filter/no-ssh.lsl"), "--read=in", "--write=no-ssh"], 0);
    assert_eq!(packets_in(&scratch.read("no-ssh")), [0, 3, 4, 5].map(|n| packets[n].clone()));
}

#[test]
fn no_packet_is_lost_or_unjudged_while_the_rules_are_swapped() {
    // Every version accepts port 1 and drops port 2. One is slow enough to be replaced in mid-verdict.
    const VERSIONS: [&str; 2] =
        ["return port == 1;", "integer n; while (++n < 30000) from = to; return port == 1 || port == 3;"];
    let scratch = filter();
    scratch.write("rules.lsl", rules(VERSIONS[0]));
    let mut running = scratch.start(&["rules.lsl", "--read=-", "--write=out", "--socket=socket"]);
    let mut input = PcapWriter::new(running.child.stdin.take().unwrap()).unwrap();
    let mut client = connect(&scratch);

    let mut wanted = Vec::new();
    for round in 1..=60u8 {
        for number in 0..40 {
            let packet = tcp(1 + u16::from(number % 2), &[round, number]);
            input.write_packet(&record(&packet)).unwrap();
            wanted.extend((number % 2 == 0).then_some(packet));
        }
        assert!(accepts(&running));
        swap(&mut client, VERSIONS[usize::from(round % 2)]).unwrap();
        assert!(swap(&mut client, "this does not compile").is_err());
        (1..40).for_each(|number| assert_eq!(accepts(&running), number % 2 == 0));

        input.write_packet(&record(&tcp(3, b""))).unwrap();
        assert_eq!(accepts(&running), round % 2 == 1, "the new rules are in force");
        wanted.extend((round % 2 == 1).then(|| tcp(3, b"")));
    }
    drop(input);
    assert!(running.child.wait().unwrap().success());
    assert_eq!(packets_in(&scratch.read("out")), wanted);
    assert!(!scratch.path("socket").exists());
}

#[test]
fn a_packet_whose_rules_are_replaced_in_mid_verdict_goes_to_the_new_ones() {
    let scratch = filter();
    scratch.write("rules.lsl", rules("return FALSE;"));
    let mut running = scratch.start(&["rules.lsl", "--read=-", "--socket=socket"]);
    let mut input = PcapWriter::new(running.child.stdin.take().unwrap()).unwrap();
    let mut client = connect(&scratch);
    scratch.write("next.lsl", rules("return payloadByte(0) == 7;"));
    let glue = format!(
        "local lsl = require 'lsl'
         lsl.builtin('swapSoon()', function()
           require('lunatik').after(0, function() lsl.load({:?}, {{ name = 'rules' }}) end)
         end)",
        scratch.path("next.lsl")
    );
    client.eval("filter", glue.as_bytes(), &mut Vec::new()).unwrap();
    swap(&mut client, "swapSoon(); while (TRUE); return FALSE;").unwrap();
    input.write_packet(&record(&tcp(1, &[7]))).unwrap();
    assert!(accepts(&running));

    client.unload("filter", "rules").unwrap();
    input.write_packet(&record(&tcp(1, &[7]))).unwrap();
    assert!(!accepts(&running), "nothing passes without rules");
}

#[test]
fn a_faulting_or_endless_rule_drops_its_packet_and_the_filter_goes_on() {
    let scratch = filter();
    let body = "while (port == 2); while (port == 3) to += to; if (port == 4) llSleep(1e6); return 9 / port;";
    scratch.write("rules.lsl", rules(body));
    scratch.write("in", capture(&[1, 0, 1, 2, 1, 3, 1, 4, 1].map(|port| tcp(port, b""))));
    let (_, errors) = scratch.run(&["rules.lsl", "--read=in", "--write=out"], 0);
    assert_eq!(packets_in(&scratch.read("out")), vec![tcp(1, b""); 5]);
    let reasons =
        ["Math Error", "took too long", "Stack-Heap Collision", "took too long", "5 accepted, 4 dropped"];
    assert_eq!(errors.lines().count(), reasons.len(), "{errors}");
    assert!(errors.lines().zip(reasons).all(|(line, reason)| line.contains(reason)), "{errors}");
}

#[test]
fn a_damaged_capture_is_explained() {
    let good = capture(&[tcp(80, b""), tcp(80, b"")]);
    let second = good.len() - 54 - 16;
    let patched = |at: usize, bytes: &[u8]| [&good[..at], bytes, &good[at + bytes.len()..]].concat();
    let radio = PcapHeader { datalink: DataLink::IEEE802_11, ..PcapHeader::default() };
    let web = shipped("packet-filter/web.lsl");
    for (bytes, wanted, judged) in [
        (Vec::new(), "in: the capture is cut off in its header", 0),
        (patched(0, b"GIF8"), "in: this is not a pcap capture", 0),
        (patched(0, b"\n\r\r\n"), "in: this is pcapng", 0),
        (PcapWriter::with_header(Vec::new(), radio).unwrap().into_inner(), "link type is IEEE802_11", 0),
        (good[..good.len() - 1].into(), "in: the capture is cut off in packet 2", 1),
        (patched(second + 12, &[0; 4]), "in: packet 2 is damaged", 1),
        (patched(second + 8, &[0xff; 4]), "packet 2", 1),
    ] {
        let scratch = filter();
        scratch.write("in", bytes);
        assert_eq!(scratch.fails_with(&[&web, "--read=in"], wanted).lines().count(), judged, "{wanted}");
    }
    let scratch = filter();
    scratch.write("in", &good);
    scratch.fails_with(&[&web, "--read=in", "--write=in"], "cannot create in: File exists");
    assert_eq!(scratch.read("in"), good);
}

/// Runs itself again in a new network namespace, so that it touches no device of the machine's.
#[test]
#[ignore = "needs `unshare`, `ip`, user namespaces and /dev/net/tun; .ci/run runs it"]
fn it_filters_from_one_tun_device_to_another() {
    const OUTER: &str = "PACKET_FILTER_TEST_OUTER_NAMESPACE";
    let namespace = std::fs::read_link("/proc/self/ns/net").expect("this test needs network namespaces");
    if let Some(outer) = std::env::var_os(OUTER) {
        assert_ne!(namespace, outer);
        return filter_between_devices();
    }
    let mut inner = Command::new("unshare");
    inner.args(["--map-root-user", "--net"]).arg(std::env::current_exe().unwrap()).env(OUTER, namespace);
    inner.args(["--ignored", "--exact", "packet_filter::it_filters_from_one_tun_device_to_another"]);
    let output = inner.output().expect("this test needs unshare");
    let report = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap()).concat();
    assert!(report.contains("ok. 1 passed"), "{report}");
}

fn filter_between_devices() {
    for arguments in [
        "tuntap add dev in0 mode tun",
        "tuntap add dev out0 mode tun",
        "address add 192.0.2.1/24 dev in0",
        "link set in0 up",
        "link set out0 up",
    ] {
        assert!(Command::new("ip").args(arguments.split(' ')).status().unwrap().success(), "{arguments}");
    }
    let scratch = filter();
    scratch.write("rules.lsl", rules("return port == 1;"));
    let running =
        scratch.start(&["rules.lsl", "--tun=in0", "--forward=out0", "--write=out", "--socket=socket"]);
    let start = Instant::now();
    let in0 = || Command::new("ip").args(["link", "show", "in0"]).output().unwrap().stdout;
    while !String::from_utf8_lossy(&in0()).contains("state UP") {
        assert!(start.elapsed() < TIMEOUT, "the filter never opened its device");
    }

    let sender = UdpSocket::bind("192.0.2.1:4000").unwrap();
    let passes = |port: u8| {
        sender.send_to(&[port], ("192.0.2.2", port.into())).unwrap();
        // The kernel sends packets of its own too, such as router solicitations.
        let ours = format!("udp 192.0.2.1.4000 > 192.0.2.2.{port},");
        std::iter::repeat_with(|| running.line())
            .find(|line| line.contains(&ours))
            .unwrap()
            .contains("accept")
    };
    assert_eq!([1, 2].map(passes), [true, false]);
    swap(&mut connect(&scratch), "return port == 2;").unwrap();
    assert_eq!([1, 2].map(passes), [false, true]);

    let payloads: Vec<_> = packets_in(&scratch.read("out")).iter().map(|packet| packet[28]).collect();
    assert_eq!(payloads, [1, 2]);
    let counters = std::fs::read_to_string("/proc/self/net/dev").unwrap();
    let received = counters.split_once("out0:").unwrap().1.split_whitespace().take(2);
    assert_eq!(received.collect::<Vec<_>>(), ["58", "2"], "bytes and packets forwarded");
}
