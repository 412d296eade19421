//! Errors and other people's text, in a form that is fit to print.

use std::{error::Error, fmt};

use kube_client::{Error as KubeError, core::Status};

/// An error and its causes on one line. Causes that a message already quotes are left out.
pub fn describe(error: &(dyn Error + 'static)) -> String {
    let mut parts: Vec<String> = Vec::new();
    for cause in std::iter::successors(Some(error), |&cause| cause.source()) {
        // kube-client's own messages name its Rust types, and dump a refusal's every field.
        let text = match cause.downcast_ref() {
            Some(KubeError::Api(status)) => {
                parts.push(refusal(status));
                break;
            }
            Some(KubeError::Service(_) | KubeError::HyperError(_)) => continue,
            _ => cause.to_string(),
        };
        if !parts.iter().any(|part| part.contains(&text)) {
            parts.push(text);
        }
    }
    parts.join(": ")
}

/// One sentence. The API server's own for a 403 names the user and the right that it lacks.
fn refusal(status: &Status) -> String {
    let message = status.message.split_whitespace().collect::<Vec<_>>();
    let message = printable(&message.join(" "));
    // kube-client makes up this reason for a body that is no `Status`, such as a load balancer's page.
    let is_foreign = status.reason == "Failed to parse error data" || message.is_empty();
    match status.code {
        401 => "the API server did not accept the credentials (401 Unauthorized)".into(),
        code if is_foreign => format!("the server answered {code}: \"{message:.200}\""),
        _ => format!("{message:.1000}"),
    }
}

/// Someone else's text, in a form that cannot steer the reader's terminal.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}

/// Writes lines that may hold someone else's text, such as a field manager's name.
pub fn write_lines(f: &mut fmt::Formatter<'_>, lines: &[String]) -> fmt::Result {
    lines
        .iter()
        .try_for_each(|line| writeln!(f, "{}", printable(line)))
}
