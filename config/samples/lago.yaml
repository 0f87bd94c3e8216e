# Delivers each usage event to Lago once. Senders post Lago's events to the meter,
# as NDJSON or a plain array, without the {"events": ...} around them. First:
#
#   kubectl create secret generic lago-headers --from-literal=Authorization="Bearer $LAGO_API_KEY"
apiVersion: dedup.metering.dev/v1alpha1
kind: Deduplicator
metadata:
  name: lago
spec:
  match:
    # A transaction ID need only be unique within its subscription.
    type: SpecificFields
    fields: [transaction_id, external_subscription_id]
  streaming:
    http:
      output:
        url: https://lago.example.com/api/v1/events/batch
        headersSecretName: lago-headers
        # Lago takes {"events": [...]}, with at most 100 events.
        format: Array
        wrapIn: events
        maxRecords: 100
