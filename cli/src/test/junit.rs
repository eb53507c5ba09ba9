//! Results as JUnit's XML, which is well formed whatever the tests' text.

use lunatik::Settings;
use lunatik::testing::Outcome;

use super::{Case, Suite, describe, tally};

/// Text for an element, or for an attribute if it is one line. What XML cannot hold is spelled out.
fn escape(text: &str) -> String {
    let spell = |c: char| match c {
        '&' => "&amp;".into(),
        '<' => "&lt;".into(),
        '>' => "&gt;".into(),
        '"' => "&quot;".into(),
        '\n' | '\t' => c.to_string(),
        _ if c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}') => format!("\\u{:04x}", c as u32),
        _ => c.to_string(),
    };
    text.chars().map(spell).collect()
}

fn totals<'a>(cases: impl Iterator<Item = &'a Case> + Clone) -> String {
    let [passed, failed, skipped] = tally(cases.clone());
    let (tests, seconds) =
        (passed + failed + skipped, cases.fold(0.0, |sum, case| sum + case.time.as_secs_f64()));
    format!(r#"tests="{tests}" failures="{failed}" errors="0" skipped="{skipped}" time="{seconds:.3}""#)
}

pub(super) fn report(suites: &[Suite], settings: &Settings) -> String {
    let all = totals(suites.iter().flat_map(|suite| &suite.cases));
    let mut xml = format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {all}>\n");
    for Suite { file, cases } in suites {
        let file = escape(file);
        xml += &format!("  <testsuite name=\"{file}\" {}>\n", totals(cases.iter()));
        for Case { name, outcome, time } in cases {
            let inside = match outcome {
                Outcome::Passed => String::new(),
                Outcome::Skipped(reason) => format!(r#"<skipped message="{}"/>"#, escape(reason)),
                Outcome::Failed(failure) => {
                    let text = escape(&describe(failure, settings));
                    format!(
                        r#"<failure message="{}">{text}</failure>"#,
                        text.lines().next().unwrap_or_default()
                    )
                }
            };
            let (name, seconds) = (escape(name), time.as_secs_f64());
            xml += &format!(
                r#"    <testcase name="{name}" classname="{file}" file="{file}" time="{seconds:.3}">"#
            );
            xml += &format!("{inside}</testcase>\n");
        }
        xml += "  </testsuite>\n";
    }
    xml + "</testsuites>\n"
}
