//! Tests of: scheduler_agreement.
