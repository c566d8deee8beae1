//! The library chart.
