//! The library chart and the exports, through the real Helm and Kustomize.

mod library;
