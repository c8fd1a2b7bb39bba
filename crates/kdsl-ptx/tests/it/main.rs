//! Builds IR by hand, and checks its PTX with ptxas and the simulator.

mod builder;
mod control;
mod interpreter;
mod machine;
mod memories;
mod ops;
mod random_regions;
mod records;
mod selection;
