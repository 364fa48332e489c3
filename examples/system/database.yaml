# A ResourceInstance is useful alone. Its users read the Secret notes-app.
apiVersion: konsort.dev/v1alpha1
kind: ResourceInstance
metadata:
  name: notes
spec:
  type: database
  settings: {superuser: false}
