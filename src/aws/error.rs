//! AWS's errors without the SDK's wrapping, sorted by what the caller may conclude from them.

use std::error::Error;
use std::fmt;

use aws_runtime::retries::classifiers::{THROTTLING_ERRORS, TRANSIENT_ERRORS};
use aws_sdk_sts::error::{ProvideErrorMetadata, SdkError};

use super::ServiceError;
use crate::problem::{Code, Problem};

const LOGIN_HINT: &str = "Log in again (`aws sso login` or `aws login`), or renew the keys in the environment.";
pub(super) const NO_ANSWER: &str = "no answer";
/// Some errors quote the whole template back.
const LONGEST_MESSAGE: usize = 700;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// AWS did nothing, and asks for a slower pace.
    Throttled,
    /// A timeout, a lost connection or a server error: the request may or may not have taken effect.
    NoAnswer,
    Credentials,
    Denied,
    /// AWS understood the request and said no.
    Rejected,
    /// The request was not sent, since the user has asked to stop.
    Withheld,
}

#[derive(Clone, Debug)]
pub struct AwsError {
    /// As IAM names it, such as `ec2:ModifyVolume`.
    pub action: &'static str,
    pub kind: ErrorKind,
    pub code: String,
    pub message: String,
}

impl AwsError {
    /// The kind of the `AwsError` inside `error`, if there is one.
    pub fn kind_of(error: &anyhow::Error) -> Option<ErrorKind> {
        error.downcast_ref::<Self>().map(|error| error.kind)
    }

    pub(super) fn new<E: ServiceError>(action: &'static str, error: &SdkError<E>) -> Self {
        let status = error.raw_response().map(|response| response.status().as_u16());
        let code = error.code().map(str::to_owned).or(status.map(|status| format!("HTTP {status}")));
        let code = code.unwrap_or_else(|| NO_ANSWER.to_owned());
        let causes = causes(error);
        let kind = match status {
            Some(status) => kind_of(&code, status),
            None if causes.iter().any(|cause| cause.contains("credential")) => ErrorKind::Credentials,
            None if matches!(error, SdkError::ConstructionFailure(_)) => ErrorKind::Rejected,
            None => ErrorKind::NoAnswer,
        };
        let message = match (error.message(), causes.last()) {
            (Some(message), _) => message,
            (None, Some(cause)) if status.is_none() => cause,
            (None, _) => &code,
        };
        Self { action, kind, message: message.chars().take(LONGEST_MESSAGE).collect(), code }
    }

    pub(super) fn withheld(action: &'static str) -> Self {
        Self {
            action,
            kind: ErrorKind::Withheld,
            code: "not sent".to_owned(),
            message: format!("{action} was not sent."),
        }
    }

    /// AWS answered, with a fault of its own.
    pub fn is_server_error(&self) -> bool {
        self.kind == ErrorKind::NoAnswer && self.code != NO_ANSWER
    }

    /// AWS gave a definite no, so the request had no effect and repeating it would not help.
    pub fn is_refusal(&self) -> bool {
        matches!(self.kind, ErrorKind::Denied | ErrorKind::Rejected)
    }

    pub fn is_not_found(&self) -> bool {
        self.kind == ErrorKind::Rejected && (self.code.contains("NotFound") || self.message.contains("does not exist"))
    }

    fn to_problem(&self) -> Problem {
        let action = self.action;
        let (code, message, hint) = match self.kind {
            ErrorKind::Credentials => {
                (Code::CredentialsExpired, "AWS does not accept these credentials".into(), LOGIN_HINT)
            }
            ErrorKind::Denied => (
                Code::AccessDenied,
                format!("{action} is not allowed"),
                "`cfn-inplace iam-policy` prints the permissions that a command needs.",
            ),
            ErrorKind::NoAnswer if self.code == "HTTP 200" => (
                Code::AwsError,
                format!("the answer to {action} cannot be read"),
                "A control character in a stack or in its events can cause that. docs/trouble.md shows how to \
                 finish a run by hand.",
            ),
            ErrorKind::NoAnswer => (
                Code::Unreachable,
                format!("AWS did not answer {action}"),
                "Check the network, the region and any `--endpoint-url`, then try again.",
            ),
            ErrorKind::Throttled => {
                (Code::Unreachable, format!("AWS keeps throttling {action}"), "Try again in a minute.")
            }
            ErrorKind::Rejected => (Code::AwsError, format!("{action} failed"), "Fix the error above, then try again."),
            ErrorKind::Withheld => return Problem::interrupted(),
        };
        Problem::new(code, message).detail(&self.message).hint(hint)
    }
}

fn kind_of(code: &str, status: u16) -> ErrorKind {
    match code {
        // The SDK lists this as throttling, but CloudFormation answers with it when a quota is full.
        "LimitExceededException" => ErrorKind::Rejected,
        _ if THROTTLING_ERRORS.contains(&code) => ErrorKind::Throttled,
        "ExpiredToken"
        | "ExpiredTokenException"
        | "RequestExpired"
        | "InvalidClientTokenId"
        | "InvalidAccessKeyId"
        | "InvalidToken"
        | "UnrecognizedClientException"
        | "SignatureDoesNotMatch"
        | "AuthFailure" => ErrorKind::Credentials,
        _ if TRANSIENT_ERRORS.contains(&code) => ErrorKind::NoAnswer,
        // A lack of capacity comes as a server error, and yet EC2 has done nothing.
        _ if code.starts_with("Insufficient") && code.ends_with("Capacity") => ErrorKind::Rejected,
        "AccessDenied" | "AccessDeniedException" | "UnauthorizedOperation" => ErrorKind::Denied,
        _ => match status {
            429 => ErrorKind::Throttled,
            403 => ErrorKind::Denied,
            301 | 400..=499 | 501 => ErrorKind::Rejected,
            _ => ErrorKind::NoAnswer,
        },
    }
}

fn causes(error: &(dyn Error + 'static)) -> Vec<String> {
    std::iter::successors(Some(error), |&error| error.source()).map(ToString::to_string).collect()
}

pub(super) fn no_credentials(error: &(dyn Error + 'static)) -> Problem {
    let cause = causes(error).pop().unwrap_or_default();
    Problem::new(Code::NoCredentials, "no usable AWS credentials were found")
        .details(cause.lines().map(str::trim).filter(|line| !line.is_empty()).take(8).map(str::to_owned))
        .hint("Pass `--profile`, log in (`aws sso login` or `aws login`), or set AWS_ACCESS_KEY_ID and its secret.")
        .hint("`cfn-inplace demo` needs no account.")
}

impl fmt::Display for AwsError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.action, self.message)
    }
}

impl Error for AwsError {}

/// Any error, as users read it.
pub fn explain(error: &anyhow::Error) -> Problem {
    if let Some(problem) = error.downcast_ref::<Problem>() {
        problem.clone()
    } else if let Some(error) = error.downcast_ref::<AwsError>() {
        error.to_problem()
    } else {
        Problem::new(Code::Internal, error.to_string()).details(error.chain().skip(1).map(ToString::to_string))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_code_counts_for_more_than_its_status() {
        for (code, status, kind) in [
            ("EC2ThrottledException", 400, ErrorKind::Throttled),
            ("RequestLimitExceeded", 503, ErrorKind::Throttled),
            ("LimitExceededException", 400, ErrorKind::Rejected),
            ("RequestTimeout", 400, ErrorKind::NoAnswer),
            ("InsufficientVolumeCapacity", 500, ErrorKind::Rejected),
            ("ExpiredToken", 403, ErrorKind::Credentials),
            ("Unheard", 403, ErrorKind::Denied),
            ("Unheard", 500, ErrorKind::NoAnswer),
        ] {
            assert_eq!(kind_of(code, status), kind, "{code}");
        }
    }
}
