//! Results as JUnit XML, which CI systems show.

use std::{io, path::PathBuf, time::Duration};

use quick_xml::{
    Writer,
    events::{BytesDecl, BytesText, Event},
};

/// One test.
pub struct Case {
    pub name: String,
    pub file: PathBuf,
    pub time: Duration,
    pub verdict: Verdict,
}

pub enum Verdict {
    Passed,
    /// An expectation did not hold.
    Failed(String),
    /// It could not be run.
    Broken(String),
}

pub fn report(cases: &[Case]) -> io::Result<Vec<u8>> {
    let count = |is_counted: fn(&Verdict) -> bool| {
        cases
            .iter()
            .filter(|case| is_counted(&case.verdict))
            .count()
            .to_string()
    };
    let tests = cases.len().to_string();
    let failures = count(|verdict| matches!(verdict, Verdict::Failed(_)));
    let errors = count(|verdict| matches!(verdict, Verdict::Broken(_)));
    let totals = [
        ("name", "konsort simulate"),
        ("tests", &tests),
        ("failures", &failures),
        ("errors", &errors),
    ];

    let mut writer = Writer::new_with_indent(Vec::new(), ' ', 2);
    writer.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    writer
        .create_element("testsuites")
        .with_attributes(totals)
        .write_inner_content(|writer| {
            let suite = writer.create_element("testsuite").with_attributes(totals);
            suite.write_inner_content(|writer| {
                cases.iter().try_for_each(|case| write_case(writer, case))
            })?;
            Ok(())
        })?;
    Ok(writer.into_inner())
}

fn write_case(writer: &mut Writer<Vec<u8>>, case: &Case) -> io::Result<()> {
    let element = writer.create_element("testcase").with_attributes([
        ("name", printable(&case.name).as_str()),
        ("classname", &printable(&case.file.to_string_lossy())),
        ("time", &format!("{:.3}", case.time.as_secs_f64())),
    ]);
    let (tag, text) = match &case.verdict {
        Verdict::Passed => return element.write_empty().map(drop),
        Verdict::Failed(text) => ("failure", printable(text)),
        Verdict::Broken(text) => ("error", printable(text)),
    };
    element.write_inner_content(|writer| {
        let message = text.lines().next().unwrap_or_default();
        writer
            .create_element(tag)
            .with_attribute(("message", message))
            .write_text_content(BytesText::new(&text))?;
        Ok(())
    })?;
    Ok(())
}

/// XML has no way to write most control characters.
fn printable(text: &str) -> String {
    let is_illegal = |c: char| {
        c.is_control() && !matches!(c, '\n' | '\t') || matches!(c, '\u{fffe}' | '\u{ffff}')
    };
    text.replace(is_illegal, "\u{fffd}")
}
