//! Makes lunatik(1) from the command line's grammar, and checks that the copy in `man/` is current.

use clap::CommandFactory;
use clap_mangen::Man;

use crate::grammar::Cli;

const ENVIRONMENT: &str = r".SH ENVIRONMENT
.TP
\fBLUNATIK_SOCKET\fR
The daemon's socket, unless \fB\-\-socket\fR is given.
.TP
\fBXDG_RUNTIME_DIR\fR
Otherwise the socket is \fIlunatik/control.sock\fR in this folder.
.TP
\fBTMPDIR\fR
Failing that, it is \fIlunatik\-UID/control.sock\fR in this folder, or in \fI/tmp\fR.
.TP
\fBLUNATIK_CACHE\fR
The folder that keeps native code, unless \fB\-\-cache\fR or \fB\-\-no\-cache\fR is given.
.TP
\fBXDG_CACHE_HOME\fR
Otherwise it is \fIlunatik\fR in this folder, or in \fI$HOME/.cache\fR.
.TP
\fBXDG_STATE_HOME\fR
The history of \fBshell\fR is \fIlunatik/history\fR in this folder, or in \fI$HOME/.local/state\fR.
.TP
\fBRUST_LOG\fR
What is logged, as a level or as TARGET=LEVEL pairs, unless \fB\-\-log\fR is given.
.SH SEE ALSO
\fBlunatik\fR(3), \fBlunatik\-image\fR(5), \fBlunatik\-socket\fR(5), \fBlunatik\-glue\fR(7)
";

/// One page, with a subsection for each command.
fn page() -> std::io::Result<String> {
    let command = Cli::command().disable_help_subcommand(true);
    let man = Man::new(command.clone());
    let mut page = Vec::new();
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    man.render_synopsis_section(&mut page)?;
    man.render_description_section(&mut page)?;
    man.render_options_section(&mut page)?;
    page.extend(b".SH COMMANDS\n");
    for subcommand in command.get_subcommands() {
        let name = subcommand.get_name();
        let man = Man::new(subcommand.clone().bin_name(format!("lunatik {name}")).disable_help_flag(true));
        let mut section = Vec::new();
        man.render_synopsis_section(&mut section)?;
        man.render_description_section(&mut section)?;
        man.render_options_section(&mut section)?;
        let section = String::from_utf8_lossy(&section).replace(".SH SYNOPSIS", &format!(".SS {name}"));
        // A heading of options would end the section of commands.
        let section = section.replace(".SH DESCRIPTION", ".PP");
        page.extend(
            section.split_inclusive('\n').filter(|line| !line.starts_with(".SH")).flat_map(str::bytes),
        );
    }
    // Each rendering starts by defining the apostrophe again.
    let page = String::from_utf8_lossy(&page);
    let preamble: String = page.split_inclusive('\n').take_while(|line| !line.starts_with(".TH")).collect();
    Ok(format!("{preamble}{}{ENVIRONMENT}", page.replace(&preamble, "")))
}

#[test]
fn the_man_page_is_current() {
    let (path, page) = (concat!(env!("CARGO_MANIFEST_DIR"), "/man/lunatik.1"), page().unwrap());
    if std::env::var_os("UPDATE_MAN").is_some() {
        std::fs::write(path, &page).unwrap();
    }
    let current = std::fs::read_to_string(path).is_ok_and(|kept| kept == page);
    assert!(current, "man/lunatik.1 is out of date; run `UPDATE_MAN=1 cargo test -p lunatik-cli man_page`");
}
