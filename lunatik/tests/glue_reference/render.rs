//! Writes the reference as Markdown and as a man page.

use regex_lite::Regex;

use crate::parse::Block::{self, *};

const NOTICE: &str = "Generated from lunatik/annotations/lsl.lua and lunatik.lua. Edit those, not this file.";

pub fn markdown(blocks: &[Block]) -> String {
    let mut page = format!("<!-- {NOTICE} -->\n# Glue reference\n\n");
    for block in blocks {
        if let Section(title) = block {
            page += &format!("- [{title}](#{})\n", title.to_lowercase().replace(' ', "-"));
        }
    }
    for (index, block) in blocks.iter().enumerate() {
        page += &match block {
            Section(title) => format!("\n## {title}\n"),
            Entry(title) => format!("\n### {title}\n"),
            Paragraph(text) => format!("\n{text}\n"),
            Item(text) => {
                let gap = if matches!(blocks[..index], [.., Item(_)]) { "" } else { "\n" };
                format!("{gap}- {}\n", text.replace('\n', "\n  "))
            }
            Code(code) => format!("\n```lua\n{code}\n```\n"),
        };
    }
    page
}

pub fn man(blocks: &[Block]) -> String {
    let [code, link] = [r"`([^`]+)`", r"\[([^\]]+)\]\([^)]+\.md[^)]*\)"].map(|it| Regex::new(it).unwrap());
    let inline = |text| code.replace_all(&link.replace_all(&escape(text), "$1"), r"\fB\%$1\fR").into_owned();
    let mut page = format!(
        r#".\" {NOTICE}
.TH LUNATIK-GLUE 7 "" "Lunatik" "Miscellaneous Information"
.ad l
.SH NAME
lunatik-glue \- the Lua that supplies builtins and policies to LSL scripts
"#
    );
    for block in blocks {
        page += &match block {
            Section(title) => format!(".SH {}\n", title.to_uppercase()),
            Entry(title) => format!(".SS {title}\n"),
            Paragraph(text) => format!(".PP\n{}\n", inline(text)),
            Item(text) => format!(".IP \\(bu 2\n{}\n", inline(text)),
            Code(code) => format!(".PP\n.EX\n{}\n.EE\n", escape(code)),
        };
    }
    page + ".SH SEE ALSO
.BR lunatik (1),
.BR lunatik (3),
.BR lunatik-image (5),
.BR lunatik-snapshot (5),
.BR lunatik-socket (5)
"
}

/// Keeps roff from reading a backslash as an escape, a minus as a hyphen, or a line as a request.
fn escape(text: &str) -> String {
    let text = format!("\n{text}").replace('\\', r"\e").replace('-', r"\-");
    text.replace("\n.", "\n\\&.").replace("\n'", "\n\\&'").split_off(1)
}
