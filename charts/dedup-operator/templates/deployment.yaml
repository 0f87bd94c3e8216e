apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "dedup-operator.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "dedup-operator.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      {{- include "dedup-operator.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "dedup-operator.selector" . | nindent 8 }}
        {{- with .Values.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "dedup-operator.name" . }}
      {{- range $field := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" }}
      {{- with get $.Values $field }}
      {{- dict $field . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- if and (gt (int .Values.replicas) 1) (not .Values.affinity) (not .Values.topologySpreadConstraints) }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    {{- include "dedup-operator.selector" . | nindent 20 }}
      {{- end }}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: operator
          image: {{ include "dedup-operator.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [/dedup-operator]
          args:
            - --engine-image={{ include "dedup-operator.engineImage" . }}
            - --engine-pull-policy={{ .Values.engine.image.pullPolicy | default .Values.image.pullPolicy }}
            {{- /* These two are left out at their defaults, because the first release's operator refuses them. */}}
            {{- if ne (include "dedup-operator.image" .) (include "dedup-operator.engineImage" .) }}
            - --operator-image={{ include "dedup-operator.image" . }}
            {{- end }}
            {{- if ne (.Values.engine.maxConcurrentUpgrades | default 3 | int) 3 }}
            - --max-concurrent-upgrades={{ .Values.engine.maxConcurrentUpgrades }}
            {{- end }}
            - --lease-namespace={{ .Release.Namespace }}
            - --metrics-address=:8080
            {{- with .Values.watchNamespaces }}
            - --namespaces={{ sortAlpha . | join "," }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: 8080}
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
