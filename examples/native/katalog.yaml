# `roster` is the reconciler in src/main.rs, so this Katalog runs in that program, and not in `konsort`.
apiVersion: orkestra.orkspace.io/v1
kind: Katalog
metadata: {name: teams}
spec:
  crds:
    team:
      crdFile: ./crds.yaml
      operatorBox:
        reconciler:
          workers: 4
          constructor: {plugin: roster}
    project:
      crdFile: ./crds.yaml
      dependsOn: {team: healthy}
      operatorBox:
        cross:
          - {crd: team, selector: {name: "{{ .spec.team }}"}}
        onReconcile:
          configMaps:
            - name: "{{ .metadata.name }}-plan"
              data: {seats: "{{ .cross.team.status.size }}"}
