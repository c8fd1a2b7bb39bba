mod batch;
mod formatter;
mod limits;
#[path = "../../../skip.rs"]
mod skip;
