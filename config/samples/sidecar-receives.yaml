# Senders post to the Service, and the engine delivers first arrivals to your meter, in
# the same pod. This meter counts them, and tells its total at
# http://counter:9090/cgi-bin/total.
apiVersion: dedup.metering.dev/v1alpha1
kind: Deduplicator
metadata:
  name: counter
spec:
  match:
    type: SpecificFields
    fields: [id]
  streaming:
    http:
      output:
        url: http://127.0.0.1:9000/cgi-bin/count
    meter:
      volumes:
        # A real meter keeps its books where they outlast the pod.
        - {name: books, emptyDir: {}}
      containers:
        - name: meter
          image: busybox:1.37
          # A declared port is added to the Service. Port 9000 is on loopback and is not
          # declared, so no sender can go around the engine.
          ports:
            - {name: total, containerPort: 9090}
          readinessProbe:
            tcpSocket: {port: total}
            periodSeconds: 2
          workingDir: /books
          volumeMounts:
            - {name: books, mountPath: /books}
          command:
            - sh
            - -ec
            - |
              mkdir -p deliveries private/cgi-bin public/cgi-bin
              # A delivery may come again, with the same key, so it is filed under that key.
              cat >private/cgi-bin/count <<'END'
              #!/bin/sh
              if head -c "$CONTENT_LENGTH" >"/books/deliveries/$HTTP_IDEMPOTENCY_KEY"; then
                printf 'Status: 200 OK\r\n\r\n'
              else
                printf 'Status: 500 Not stored\r\n\r\n'
              fi
              END
              cat >public/cgi-bin/total <<'END'
              #!/bin/sh
              printf 'Content-Type: text/plain\r\n\r\n'
              find /books/deliveries -type f -exec cat {} + | wc -l
              END
              chmod +x */cgi-bin/*
              trap exit TERM
              httpd -p 127.0.0.1:9000 -h private
              httpd -f -p 9090 -h public &
              wait $!
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
