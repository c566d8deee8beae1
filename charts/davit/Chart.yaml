apiVersion: v2
name: davit
description: Renders data blocks to Kubernetes objects, with the helpers of prefapp-helm
type: library
version: 0.1.0
