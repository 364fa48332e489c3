apiVersion: v2
name: konsort
description: Runs one Konsort operator, with leader election and admission webhooks
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
