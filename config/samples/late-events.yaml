# Devices upload their readings late and out of order. Each device counts once
# for each hour in which a reading was taken, whenever that reading arrives.
apiVersion: dedup.metering.dev/v1alpha1
kind: Deduplicator
metadata:
  name: device-hours
spec:
  match:
    type: SpecificFields
    fields: [device.id]
  referenceTime: EventTime
  eventTime:
    field: time
    format: ISO8601
    # Counted from a key's first arrival, however old the event is.
    retention: 90d
  strategy: FixedCalendarWindow
  calendar:
    unit: Hour
