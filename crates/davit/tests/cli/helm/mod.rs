//! The library chart and the exports, through the real Helm and Kustomize.

mod exports;
mod library;
mod library_fixes;
mod library_helpers;
mod library_parity;
mod library_schema;
mod schemas;
