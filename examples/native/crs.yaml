apiVersion: native.example.com/v1
kind: Team
metadata: {name: platform}
spec: {members: [on-call, lead, on-call]}
---
apiVersion: native.example.com/v1
kind: Project
metadata: {name: billing}
spec: {team: platform}
