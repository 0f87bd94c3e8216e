{{- $tag := .Values.image.tag | default .Chart.AppVersion }}
{{- $engine := .Values.engine.image }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "dedup-operator.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "dedup-operator.selector" . | nindent 4 }}
    app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      {{- include "dedup-operator.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "dedup-operator.selector" . | nindent 8 }}
    spec:
      serviceAccountName: {{ include "dedup-operator.name" . }}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: operator
          image: "{{ .Values.image.repository }}:{{ $tag }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [/dedup-operator]
          args:
            - --engine-image={{ $engine.repository | default .Values.image.repository }}:{{ $engine.tag | default $tag }}
            - --engine-pull-policy={{ $engine.pullPolicy | default .Values.image.pullPolicy }}
            - --lease-namespace={{ .Release.Namespace }}
          ports:
            - {name: health, containerPort: 8081}
          livenessProbe:
            httpGet: {path: /healthz, port: health}
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 5
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
