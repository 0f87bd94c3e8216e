apiVersion: apps/v1
kind: Deployment
metadata:
  name: dedup-operator
  namespace: dedup-system
  labels:
    app.kubernetes.io/name: dedup-operator
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: dedup-operator
  template:
    metadata:
      labels:
        app.kubernetes.io/name: dedup-operator
    spec:
      serviceAccountName: dedup-operator
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: operator
          image: dedup:0.1.0
          command: [/dedup-operator]
          args:
            - --engine-image=$(ENGINE_IMAGE)
            - --operator-image=$(OPERATOR_IMAGE)
            - --lease-namespace=$(POD_NAMESPACE)
            - --metrics-address=:8080
          env:
            - name: ENGINE_IMAGE
              value: dedup:0.1.0
            - name: OPERATOR_IMAGE
              value: dedup:0.1.0
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
          ports:
            - {name: metrics, containerPort: 8080}
            - {name: health, containerPort: 8081}
          livenessProbe:
            httpGet: {path: /healthz, port: health}
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 5
          resources:
            requests: {cpu: 10m, memory: 64Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
