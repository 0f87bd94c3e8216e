apiVersion: v2
name: meter
description: One Deduplicator, as a user's own chart would hold it.
version: 0.1.0
