apiVersion: v2
name: kindling
description: Gives every machine its own first-boot (Ignition) configuration
type: application
version: 0.1.0
appVersion: "0.1.0"
