apiVersion: v2
name: dedup-operator
description: Removes duplicate usage records before they are billed.
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.31.0-0"
keywords: [billing, metering, deduplication]
