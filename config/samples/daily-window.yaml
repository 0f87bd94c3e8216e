# Bill each user once for each day on which they are active. The day is the one
# on which the record arrives, and it ends at midnight in Berlin.
apiVersion: dedup.metering.dev/v1alpha1
kind: Deduplicator
metadata:
  name: daily-active-users
spec:
  match:
    type: SpecificFields
    fields: [account, user]
  strategy: FixedCalendarWindow
  calendar:
    unit: Day
    timeZone: Europe/Berlin
