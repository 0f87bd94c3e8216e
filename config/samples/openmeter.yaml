# Delivers each CloudEvent to OpenMeter once. First:
#
#   kubectl create secret generic openmeter-headers \
#     --from-literal=Content-Type=application/cloudevents-batch+json \
#     --from-literal=Authorization="Bearer $OPENMETER_TOKEN"
#
# That Content-Type replaces the meter's application/json, which older releases of
# OpenMeter refuse. Leave out Authorization if yours asks for no token.
apiVersion: dedup.metering.dev/v1alpha1
kind: Deduplicator
metadata:
  name: openmeter
spec:
  match:
    # Together these identify a CloudEvent.
    type: SpecificFields
    fields: [source, id]
  streaming:
    http:
      output:
        url: https://openmeter.example.com/api/v1/events
        headersSecretName: openmeter-headers
        # OpenMeter answers 400 to NDJSON, the default, so every record would be refused.
        format: Array
