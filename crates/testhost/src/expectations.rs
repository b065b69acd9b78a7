//! Assertions on how a session has halted, and on how a call has failed.

use cairn_operation::{Error, Result};
use cairn_sessions::{Report, Request, Status};
use cairn_testkit::assert_has;

pub trait ExpectStatus: Sized {
    /// Checks the status, and returns the report.
    #[track_caller]
    fn with_status(self, status: Status) -> Report;

    #[track_caller]
    fn completed(self) -> Report {
        self.with_status(Status::Completed)
    }

    #[track_caller]
    fn waiting(self) -> Report {
        self.with_status(Status::WaitingForInput)
    }

    /// Checks that the session waits for an answer, and returns its first question.
    #[track_caller]
    fn request(self) -> Request {
        self.waiting().interactions.first().expect("a question").request.clone()
    }

    /// Checks that the session is paused, and that its reason has those parts.
    #[track_caller]
    fn paused(self, parts: &[&str]) -> Report {
        self.because(Status::WaitingForInput, parts)
    }

    #[track_caller]
    fn failed(self, parts: &[&str]) -> Report {
        self.because(Status::Failed, parts)
    }

    #[track_caller]
    fn because(self, status: Status, parts: &[&str]) -> Report {
        let report = self.with_status(status);
        assert_has(report.reason.as_deref().unwrap_or_default(), parts);
        report
    }
}

impl ExpectStatus for Report {
    fn with_status(self, status: Status) -> Report {
        assert_eq!(self.status, status, "{self:#?}");
        self
    }
}

/// Each method checks the kind of the error, and that its message has those parts.
pub trait ExpectError: Sized {
    #[track_caller]
    fn fails_as(self, is_kind: fn(&Error) -> bool, parts: &[&str]);

    /// The command line exits with status 1.
    #[track_caller]
    fn refused(self, parts: &[&str]) {
        self.fails_as(|it| !matches!(it, Error::BadCall(_) | Error::NeedsUser(_)), parts);
    }

    /// The command line exits with status 2.
    #[track_caller]
    fn bad_call(self, parts: &[&str]) {
        self.fails_as(|it| matches!(it, Error::BadCall(_)), parts);
    }

    /// The command line exits with status 3.
    #[track_caller]
    fn needs_user(self, parts: &[&str]) {
        self.fails_as(|it| matches!(it, Error::NeedsUser(_)), parts);
    }
}

impl<T> ExpectError for Result<T> {
    fn fails_as(self, is_kind: fn(&Error) -> bool, parts: &[&str]) {
        let error = self.err().expect("the call fails");
        assert!(is_kind(&error), "{error:?}");
        assert_has(&error.to_string(), parts);
    }
}
