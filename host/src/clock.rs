//! The time, as the contract counts it.

use bayplan_contract::Timestamp;

pub(crate) fn now() -> Timestamp {
    jiff::Timestamp::now().as_millisecond()
}
