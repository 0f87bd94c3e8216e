---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: deduplicators.dedup.metering.dev
spec:
  group: dedup.metering.dev
  names:
    kind: Deduplicator
    listKind: DeduplicatorList
    plural: deduplicators
    shortNames:
    - dedup
    singular: deduplicator
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.mode
      name: Mode
      type: string
    - jsonPath: .spec.strategy
      name: Strategy
      type: string
    - jsonPath: .status.window
      name: Window
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.counts.accepted
      name: Accepted
      type: integer
    - jsonPath: .status.counts.duplicates
      name: Duplicates
      type: integer
    - jsonPath: .status.counts.invalid
      name: Invalid
      type: integer
    - jsonPath: .status.counts.conflicts
      name: Conflicts
      priority: 1
      type: integer
    - jsonPath: .status.counts.waiting
      name: Waiting
      priority: 1
      type: integer
    - jsonPath: .status.counts.undelivered
      name: Undelivered
      priority: 1
      type: integer
    - jsonPath: .status.counts.scope
      name: Scope
      priority: 1
      type: string
    - jsonPath: .status.engine.image
      name: Engine
      priority: 1
      type: string
    - jsonPath: .status.engine.upgrade
      name: Upgrade
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          Deduplicator removes duplicate usage records before they are billed. One running
          Deduplicator is called a meter. Its name is also used for a Service and pods, so it
          must be at most 52 lower-case letters, digits and hyphens, and start with a letter.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            default:
              mode: Streaming
              referenceTime: ProcessingTime
              stateEpoch: 0
              strategy: RollingDuration
            description: |-
              Spec is the deduplication rule and the way to run it. An empty spec is a streaming
              meter that compares all fields over a rolling 30 days.
            properties:
              ageLimit:
                description: |-
                  AgeLimit rejects records whose timestamps are too old or too far ahead. They count
                  as invalid, and use up no key. If a rolling or event-time window keeps its keys for
                  at least maxAge plus maxAhead, no copy of an event is accepted, however late it
                  comes.
                properties:
                  field:
                    description: |-
                      Field is the field that holds the timestamp. It is required unless there is an
                      eventTime. Defaults to eventTime.field.
                    maxLength: 256
                    type: string
                    x-kubernetes-validations:
                    - message: write a name such as id, a path such as data.id, or
                        a JSON Pointer such as /items/0/id, in which ~ is ~0 and /
                        is ~1
                      rule: self.matches('^(/([^~]|~[01])*|[^./][^.]*([.][^.]+)*)$')
                  format:
                    description: |-
                      Format is the timestamp's format, written as for eventTime.format. It is required
                      unless there is an eventTime. Defaults to eventTime.format.
                    maxLength: 128
                    minLength: 1
                    type: string
                    x-kubernetes-validations:
                    - message: write ISO8601, epoch_s, epoch_ms, epoch_us, epoch_ns,
                        or a pattern of the letters y u M d D H h m s S a E X x Z
                        z with any other letter in single quotes, such as yyyy-MM-dd'T'HH:mm:ss
                      rule: self.matches("^(ISO8601|epoch_(s|ms|us|ns)|([^A-Za-z']|[yYuMdDHhmsSaEXxZz]|'[^']*')*)$")
                    - message: 'YYYY is the year of the week, which is wrong around
                        New Year: write yyyy'
                      rule: '!self.matches("^([^'']|''[^'']*'')*Y")'
                    - message: 'DD is the day of the year: write dd for the day of
                        the month'
                      rule: '!self.matches("^([^'']|''[^'']*'')*D") || !self.matches("^([^'']|''[^'']*'')*M")'
                    - message: 'hh is the hour from 1 to 12 and a is AM or PM, so
                        each needs the other: write HH, or hh with a'
                      rule: self == "ISO8601" || self.startsWith("epoch_") || self.matches("^([^']|'[^']*')*h")
                        == self.matches("^([^']|'[^']*')*a")
                    - message: 'has no year: add yyyy'
                      rule: self == "ISO8601" || self.startsWith("epoch_") || self.matches("^([^']|'[^']*')*[yYu]")
                  maxAge:
                    description: |-
                      MaxAge rejects a record as TOO_OLD if its timestamp is this long or longer before its
                      arrival. If it is not set, no record is too old.
                    maxLength: 28
                    type: string
                    x-kubernetes-validations:
                    - message: write a duration above zero in whole days, hours, minutes
                        and seconds, such as 90s, 12h, 30d or 1d12h
                      rule: self.matches('^([0-9]{1,5}d)?([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,8}s)?$')
                        && self.matches('[1-9]')
                  maxAhead:
                    description: |-
                      MaxAhead rejects a record as TOO_FAR_AHEAD if its timestamp is more than this long
                      after its arrival. If it is not set, no record is too far ahead.
                    maxLength: 28
                    type: string
                    x-kubernetes-validations:
                    - message: write a duration above zero in whole days, hours, minutes
                        and seconds, such as 90s, 12h, 30d or 1d12h
                      rule: self.matches('^([0-9]{1,5}d)?([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,8}s)?$')
                        && self.matches('[1-9]')
                  timeZone:
                    description: |-
                      TimeZone is the time zone of timestamps that have no offset. Defaults to
                      eventTime.timeZone, or else calendar.timeZone, or else UTC.
                    maxLength: 64
                    minLength: 1
                    type: string
                    x-kubernetes-validations:
                    - message: write an IANA time zone such as Europe/Berlin, or UTC
                      rule: self.matches('^[A-Z][-+/_A-Za-z0-9]*$') && self != 'Local'
                        && timestamp(0).getHours(self) >= 0
                type: object
                x-kubernetes-validations:
                - message: 'sets no limit: write maxAge, maxAhead or both, such as
                    maxAge: 29d and maxAhead: 1h'
                  rule: has(self.maxAge) || has(self.maxAhead)
              batch:
                description: |-
                  Batch holds the settings of Batch mode, and is required for that mode in a cluster.
                  "dedup run" can take its files from the command line instead.
                properties:
                  arrivalTimeField:
                    description: |-
                      ArrivalTimeField is the field that holds the time at which each record was received,
                      in ISO 8601. The run then uses that time as its clock, so keys expire as they would
                      have in a streaming meter.
                    maxLength: 256
                    type: string
                    x-kubernetes-validations:
                    - message: write a name such as id, a path such as data.id, or
                        a JSON Pointer such as /items/0/id, in which ~ is ~0 and /
                        is ~1
                      rule: self.matches('^(/([^~]|~[01])*|[^./][^.]*([.][^.]+)*)$')
                  claimName:
                    description: |-
                      ClaimName is the PersistentVolumeClaim that relative paths refer to. It is required
                      in a cluster, unless every path is a bucket URL.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  errors:
                    description: |-
                      Errors is the file for the error output, which has one JSON line for each duplicate
                      or invalid record. If it is not set, no error output is written.
                    maxLength: 1024
                    minLength: 1
                    type: string
                    x-kubernetes-validations:
                    - message: 'is not the URL of an object: write s3://, gs:// or
                        azblob:// and then BUCKET/KEY; a ? may only start options,
                        such as ?region=eu-central-1'
                      rule: '!self.contains(''://'') || self.matches(''^(s3|gs|azblob)://[-_.a-zA-Z0-9]+/[^?]*[^?/]([?][a-zA-Z0-9_]+=.*)?$'')'
                  history:
                    description: |-
                      History lists files whose records have already been billed. They are read first,
                      only to remember their keys. An entry may match no file, and a glob skips the run's
                      own output.
                    items:
                      description: |-
                        Path is a file path, or the URL of an object in a bucket: s3://BUCKET/KEY,
                        gs://BUCKET/KEY or azblob://CONTAINER/KEY. A URL may end in options, such as
                        "?region=eu-central-1". An output whose name ends in .gz or .zst is compressed.
                      maxLength: 1024
                      minLength: 1
                      type: string
                      x-kubernetes-validations:
                      - message: 'is not the URL of an object: write s3://, gs://
                          or azblob:// and then BUCKET/KEY; a ? may only start options,
                          such as ?region=eu-central-1'
                        rule: '!self.contains(''://'') || self.matches(''^(s3|gs|azblob)://[-_.a-zA-Z0-9]+/[^?]*[^?/]([?][a-zA-Z0-9_]+=.*)?$'')'
                    maxItems: 256
                    type: array
                    x-kubernetes-list-type: atomic
                  input:
                    description: |-
                      Input is the list of files to deduplicate, as paths, globs or bucket URLs. They are
                      read in this order, and the matches of a glob in name order. An entry that matches
                      no file fails the run.
                    items:
                      description: |-
                        Path is a file path, or the URL of an object in a bucket: s3://BUCKET/KEY,
                        gs://BUCKET/KEY or azblob://CONTAINER/KEY. A URL may end in options, such as
                        "?region=eu-central-1". An output whose name ends in .gz or .zst is compressed.
                      maxLength: 1024
                      minLength: 1
                      type: string
                      x-kubernetes-validations:
                      - message: 'is not the URL of an object: write s3://, gs://
                          or azblob:// and then BUCKET/KEY; a ? may only start options,
                          such as ?region=eu-central-1'
                        rule: '!self.contains(''://'') || self.matches(''^(s3|gs|azblob)://[-_.a-zA-Z0-9]+/[^?]*[^?/]([?][a-zA-Z0-9_]+=.*)?$'')'
                    maxItems: 256
                    minItems: 1
                    type: array
                    x-kubernetes-list-type: atomic
                  ledger:
                    description: |-
                      Ledger is the file for the run's ledger. Its name must end in .csv or .json, which
                      .gz or .zst may follow. It requires spec.ledger. With a schedule, the path must
                      contain a placeholder.
                    maxLength: 1024
                    minLength: 1
                    type: string
                    x-kubernetes-validations:
                    - message: 'is not the URL of an object: write s3://, gs:// or
                        azblob:// and then BUCKET/KEY; a ? may only start options,
                        such as ?region=eu-central-1'
                      rule: '!self.contains(''://'') || self.matches(''^(s3|gs|azblob)://[-_.a-zA-Z0-9]+/[^?]*[^?/]([?][a-zA-Z0-9_]+=.*)?$'')'
                  maxInvalidPercent:
                    description: |-
                      MaxInvalidPercent fails the run if more than this percentage of its records is
                      invalid. If it is not set, the run fails only if every record is invalid.
                    format: int32
                    maximum: 100
                    minimum: 0
                    type: integer
                  output:
                    description: |-
                      Output is the file for the accepted records. It is written in the input's format.
                      With a schedule, the path must contain a placeholder.
                    maxLength: 1024
                    minLength: 1
                    type: string
                    x-kubernetes-validations:
                    - message: 'is not the URL of an object: write s3://, gs:// or
                        azblob:// and then BUCKET/KEY; a ? may only start options,
                        such as ?region=eu-central-1'
                      rule: '!self.contains(''://'') || self.matches(''^(s3|gs|azblob)://[-_.a-zA-Z0-9]+/[^?]*[^?/]([?][a-zA-Z0-9_]+=.*)?$'')'
                  partitionColumns:
                    description: |-
                      PartitionColumns reads each directory named key=value in an input's path, such as
                      customer=acme, as a column of that file's records. The rule can use these columns,
                      and the output has them.
                    type: boolean
                  rerun:
                    description: |-
                      Rerun lists past times of the schedule to run now, whether their runs were missed,
                      failed or succeeded. Each runs once, oldest first. None may be listed twice.
                    items:
                      description: |-
                        ScheduledTime is one of a schedule's times, in the schedule's time zone, such as
                        2026-05-18T04:00. The date alone, 2026-05-18, is enough if that day has only one
                        run. Put it in quotes in YAML.
                      maxLength: 32
                      type: string
                      x-kubernetes-validations:
                      - message: write a date or a time of the schedule, in quotes,
                          such as '2026-05-18' or '2026-05-18T04:00'
                        rule: self.matches('^[0-9]{4}-[0-9]{2}-[0-9]{2}(T[0-9]{2}:[0-9]{2})?$')
                    maxItems: 31
                    type: array
                    x-kubernetes-list-type: atomic
                    x-kubernetes-validations:
                    - message: 'a time is listed twice: write it once'
                      rule: self.all(a, self.exists_one(b, a == b))
                  runID:
                    description: |-
                      RunID is any text. Change it to run the batch again. With a schedule, a change
                      repeats the times listed in "rerun".
                    maxLength: 128
                    minLength: 1
                    type: string
                  schedule:
                    description: |-
                      Schedule is a cron expression of five fields, such as "0 4 * * *", or a name
                      such as @daily. Paths may then contain placeholders for the scheduled time: {date}
                      gives 2026-05-18, {date-N} the date N days earlier, and {time} gives
                      2026-05-18T0400. Without a schedule, the batch runs once.
                    maxLength: 256
                    type: string
                    x-kubernetes-validations:
                    - message: write five fields, from the minute to the day of the
                        week, such as 0 4 * * *, or @daily; a time zone goes in scheduleTimeZone
                      rule: self.matches('^(@(yearly|annually|monthly|weekly|daily|midnight|hourly)|[-*?,/0-9A-Za-z]+(
                        +[-*?,/0-9A-Za-z]+){4})$')
                  scheduleTimeZone:
                    description: |-
                      ScheduleTimeZone is the time zone of the schedule and its placeholders. Defaults to
                      calendar.timeZone, or else UTC.
                    maxLength: 64
                    minLength: 1
                    type: string
                    x-kubernetes-validations:
                    - message: write an IANA time zone such as Europe/Berlin, or UTC
                      rule: self.matches('^[A-Z][-+/_A-Za-z0-9]*$') && self != 'Local'
                        && timestamp(0).getHours(self) >= 0
                required:
                - input
                - output
                type: object
                x-kubernetes-validations:
                - fieldPath: .claimName
                  message: 'is required in a cluster, unless every path is a bucket
                    URL: write the name of the PersistentVolumeClaim that holds the
                    files'
                  rule: has(self.claimName) || (self.output.contains('://') && (!has(self.errors)
                    || self.errors.contains('://')) && (!has(self.ledger) || self.ledger.contains('://'))
                    && self.input.all(p, p.contains('://')) && (!has(self.history)
                    || self.history.all(p, p.contains('://'))))
                - fieldPath: .errors
                  message: 'is also the output: write another path'
                  rule: '!has(self.errors) || self.errors != self.output'
                - fieldPath: .output
                  message: 'is also an input: write another path'
                  rule: '!(self.output in self.input)'
                - fieldPath: .errors
                  message: 'is also an input: write another path'
                  rule: '!has(self.errors) || !(self.errors in self.input)'
                - fieldPath: .output
                  message: 'would be overwritten by every run of the schedule: put
                    {date}, {date-1} or {time} in it'
                  rule: '!has(self.schedule) || self.output.contains(''{date'') ||
                    self.output.contains(''{time}'')'
                - fieldPath: .output
                  message: 'has a placeholder, but there is no schedule: write batch.schedule,
                    or replace the placeholder with a date'
                  rule: has(self.schedule) || !(self.output.contains('{date') || self.output.contains('{time}'))
                - fieldPath: .ledger
                  message: 'does not say the ledger''s format: end the name in .csv
                    or .json'
                  rule: '!has(self.ledger) || self.ledger.matches(''(?i)[.](csv|json)([.](gz|zst))?([?][a-z0-9_]+=.*)?$'')'
                - fieldPath: .ledger
                  message: 'is also an input: write another path'
                  rule: '!has(self.ledger) || !(self.ledger in self.input)'
                - fieldPath: .ledger
                  message: 'is also the output or the error output: write another
                    path'
                  rule: '!has(self.ledger) || (self.ledger != self.output && (!has(self.errors)
                    || self.ledger != self.errors))'
                - fieldPath: .ledger
                  message: 'would be overwritten by every run of the schedule: put
                    {date}, {date-1} or {time} in it'
                  rule: '!has(self.ledger) || !has(self.schedule) || self.ledger.contains(''{date'')
                    || self.ledger.contains(''{time}'')'
                - fieldPath: .ledger
                  message: 'has a placeholder, but there is no schedule: write batch.schedule,
                    or replace the placeholder with a date'
                  rule: '!has(self.ledger) || has(self.schedule) || !(self.ledger.contains(''{date'')
                    || self.ledger.contains(''{time}''))'
                - fieldPath: .scheduleTimeZone
                  message: 'has no effect without a schedule: remove it, or write
                    batch.schedule'
                  rule: has(self.schedule) || !has(self.scheduleTimeZone)
                - fieldPath: .rerun
                  message: 'has no effect without a schedule: remove it, and change
                    batch.runID to run again'
                  rule: has(self.schedule) || !has(self.rerun) || size(self.rerun)
                    == 0
              calendar:
                description: |-
                  Calendar configures the window if the strategy is FixedCalendarWindow. It is
                  required for that strategy, and not allowed otherwise.
                properties:
                  timeZone:
                    description: TimeZone is the time zone in which windows start
                      and end. Defaults to UTC.
                    maxLength: 64
                    minLength: 1
                    type: string
                    x-kubernetes-validations:
                    - message: write an IANA time zone such as Europe/Berlin, or UTC
                      rule: self.matches('^[A-Z][-+/_A-Za-z0-9]*$') && self != 'Local'
                        && timestamp(0).getHours(self) >= 0
                  unit:
                    description: Unit is the length of each window.
                    enum:
                    - Hour
                    - Day
                    - Week
                    - Month
                    type: string
                  weekStart:
                    description: WeekStart is the first day of the week. Only for
                      the unit Week. Defaults to Monday.
                    enum:
                    - Monday
                    - Tuesday
                    - Wednesday
                    - Thursday
                    - Friday
                    - Saturday
                    - Sunday
                    type: string
                required:
                - unit
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-validations:
                - fieldPath: .weekStart
                  message: 'has no effect unless the unit is Week: remove it, or write
                    unit: Week'
                  rule: '!has(self.weekStart) || self.unit == ''Week'''
              commonMetadata:
                description: |-
                  CommonMetadata holds labels and annotations for every object that the operator creates
                  for this meter. That includes the pods, so a change restarts a streaming meter. A Job
                  keeps those that it was created with.
                properties:
                  annotations:
                    additionalProperties:
                      type: string
                    description: |-
                      Annotations are added to each object. The same keys are reserved as for labels. Use
                      pod.annotations or streaming.service.annotations for those under kubernetes.io.
                    maxProperties: 64
                    type: object
                    x-kubernetes-validations:
                    - message: 'has a key that is reserved for Kubernetes, Argo CD
                        or the operator: write another key, or move it to pod.annotations
                        or streaming.service.annotations'
                      rule: self.all(k, k in ['app.kubernetes.io/part-of', 'app.kubernetes.io/version']
                        || !k.matches('^(([^/]*[.])?(kubernetes[.]io|k8s[.]io)/|dedup[.]metering[.]dev/|(argocd[.]argoproj[.]io/(instance|tracking-id)|controller-revision-hash|controller-uid|job-name)$)'))
                  labels:
                    additionalProperties:
                      description: LabelValue is the value of a Kubernetes label.
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                      type: string
                    description: |-
                      Labels are added to each object. Keys under kubernetes.io, k8s.io and
                      dedup.metering.dev are reserved, except app.kubernetes.io/part-of and
                      app.kubernetes.io/version. So are Argo CD's tracking keys, with which it would prune
                      the meter's claims.
                    maxProperties: 64
                    type: object
                    x-kubernetes-validations:
                    - message: 'has a key that is reserved for Kubernetes, Argo CD
                        or the operator: write a key such as team or example.com/team'
                      rule: self.all(k, k in ['app.kubernetes.io/part-of', 'app.kubernetes.io/version']
                        || !k.matches('^(([^/]*[.])?(kubernetes[.]io|k8s[.]io)/|dedup[.]metering[.]dev/|(argocd[.]argoproj[.]io/(instance|tracking-id)|controller-revision-hash|controller-uid|job-name)$)'))
                type: object
              csv:
                description: CSV describes CSV input whose layout cannot be detected.
                  Most inputs do not need it.
                properties:
                  columns:
                    description: Columns are the column names, in order, for input
                      that has no header row.
                    items:
                      description: ColumnName is the name of a CSV column.
                      maxLength: 256
                      type: string
                      x-kubernetes-validations:
                      - message: 'is blank: write the column''s name'
                        rule: self.trim() != ""
                    maxItems: 512
                    type: array
                    x-kubernetes-list-type: atomic
                  headerColumn:
                    description: |-
                      HeaderColumn is the name of any one column. The first row that contains this name is
                      the header, and the rows above it are skipped as a title. Set it if an error or a
                      warning asks for it. It cannot be combined with "columns".
                    maxLength: 256
                    type: string
                    x-kubernetes-validations:
                    - message: 'is blank: write the column''s name'
                      rule: self.trim() != ""
                  nullValues:
                    description: |-
                      NullValues are the texts that stand for a missing value, such as NULL. A cell that
                      holds one of them, with or without quotes or spaces around it, is read as an empty
                      cell. In YAML, write a backslash inside single quotes.
                    items:
                      description: NullValue is a text that a CSV input writes for
                        a missing value.
                      maxLength: 64
                      type: string
                      x-kubernetes-validations:
                      - message: 'is blank: remove it, or put it in single quotes
                          if it has a backslash'
                        rule: self.trim() != ""
                    maxItems: 16
                    type: array
                    x-kubernetes-list-type: atomic
                  quoting:
                    description: |-
                      Quoting says how the input quotes its cells. Standard is RFC 4180, where a quote
                      inside a quoted cell is doubled. With Backslash, a backslash escapes a quote, a
                      separator, a line break or itself, as in the exports of MySQL, Spark and Redshift.
                      With None, a quote is an ordinary character, and each line is one row. Defaults to
                      Standard.
                    enum:
                    - Standard
                    - Backslash
                    - None
                    type: string
                  separator:
                    description: |-
                      Separator is the character between cells. Bar is the vertical bar. If it is not set,
                      the separator is detected from the first rows.
                    enum:
                    - Comma
                    - Semicolon
                    - Tab
                    - Bar
                    type: string
                  titleRows:
                    description: |-
                      TitleRows is the number of rows at the top that may be skipped as a title even if
                      they look like records. Input with any other row above its header that looks like a
                      record is refused. It cannot be combined with "columns". Defaults to 0.
                    format: int32
                    maximum: 100
                    minimum: 0
                    type: integer
                type: object
                x-kubernetes-validations:
                - fieldPath: .headerColumn
                  message: 'cannot be combined with columns, which is for input with
                    no header: remove one of them'
                  rule: '!has(self.headerColumn) || !has(self.columns) || size(self.columns)
                    == 0'
                - fieldPath: .titleRows
                  message: 'cannot be combined with columns, which is for input with
                    no header: remove one of them'
                  rule: '!has(self.titleRows) || self.titleRows == 0 || !has(self.columns)
                    || size(self.columns) == 0'
              eventTime:
                description: |-
                  EventTime says how to read a record's timestamp. It is required if referenceTime is
                  EventTime, and not allowed otherwise.
                properties:
                  field:
                    description: Field is the field that holds the timestamp.
                    maxLength: 256
                    type: string
                    x-kubernetes-validations:
                    - message: write a name such as id, a path such as data.id, or
                        a JSON Pointer such as /items/0/id, in which ~ is ~0 and /
                        is ~1
                      rule: self.matches('^(/([^~]|~[01])*|[^./][^.]*([.][^.]+)*)$')
                  format:
                    description: |-
                      Format is the timestamp's format: ISO8601, epoch_s, epoch_ms, epoch_us, epoch_ns, or
                      a Java-style pattern such as "yyyy-MM-dd HH:mm:ss". See docs/reference/rules.md for
                      the pattern letters.
                    maxLength: 128
                    minLength: 1
                    type: string
                    x-kubernetes-validations:
                    - message: write ISO8601, epoch_s, epoch_ms, epoch_us, epoch_ns,
                        or a pattern of the letters y u M d D H h m s S a E X x Z
                        z with any other letter in single quotes, such as yyyy-MM-dd'T'HH:mm:ss
                      rule: self.matches("^(ISO8601|epoch_(s|ms|us|ns)|([^A-Za-z']|[yYuMdDHhmsSaEXxZz]|'[^']*')*)$")
                    - message: 'YYYY is the year of the week, which is wrong around
                        New Year: write yyyy'
                      rule: '!self.matches("^([^'']|''[^'']*'')*Y")'
                    - message: 'DD is the day of the year: write dd for the day of
                        the month'
                      rule: '!self.matches("^([^'']|''[^'']*'')*D") || !self.matches("^([^'']|''[^'']*'')*M")'
                    - message: 'hh is the hour from 1 to 12 and a is AM or PM, so
                        each needs the other: write HH, or hh with a'
                      rule: self == "ISO8601" || self.startsWith("epoch_") || self.matches("^([^']|'[^']*')*h")
                        == self.matches("^([^']|'[^']*')*a")
                    - message: 'has no year: add yyyy'
                      rule: self == "ISO8601" || self.startsWith("epoch_") || self.matches("^([^']|'[^']*')*[yYu]")
                  retention:
                    description: |-
                      Retention is how long a key is remembered after its first arrival. It must cover the
                      calendar unit: at least 1h for Hour, 1d for Day, 7d for Week and 31d for Month.
                      Defaults to 60d.
                    maxLength: 28
                    type: string
                    x-kubernetes-validations:
                    - message: write a duration above zero in whole days, hours, minutes
                        and seconds, such as 90s, 12h, 30d or 1d12h
                      rule: self.matches('^([0-9]{1,5}d)?([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,8}s)?$')
                        && self.matches('[1-9]')
                  timeZone:
                    description: |-
                      TimeZone is the time zone of timestamps that have no offset. Defaults to
                      calendar.timeZone.
                    maxLength: 64
                    minLength: 1
                    type: string
                    x-kubernetes-validations:
                    - message: write an IANA time zone such as Europe/Berlin, or UTC
                      rule: self.matches('^[A-Z][-+/_A-Za-z0-9]*$') && self != 'Local'
                        && timestamp(0).getHours(self) >= 0
                required:
                - field
                - format
                type: object
              input:
                description: |-
                  Input says where the records and their fields are, for producers that send
                  CloudEvents, envelopes, or IDs outside the record. Plain records do not need it.
                properties:
                  cloudEvents:
                    description: |-
                      CloudEvents reads a CloudEvent in binary mode, whose attributes are HTTP or Kafka
                      headers, as its structured JSON form. Both modes then give the same key, and the
                      event's body is the field "data". Other records are read as they are.
                    type: boolean
                  fallbacks:
                    description: |-
                      Fallbacks say where to find a match field or a timestamp that is absent, null or
                      empty in a record. They are tried in order, and the first value that is found
                      compares as if it had been in the record.
                    items:
                      description: |-
                        Fallback is another place to look for a field. Set exactly one of "from", "header" and
                        messageKey.
                      properties:
                        field:
                          description: |-
                            Field is the field that may be missing. It must be in match.fields, or be
                            eventTime.field, ageLimit.field or batch.arrivalTimeField.
                          maxLength: 256
                          type: string
                          x-kubernetes-validations:
                          - message: write a name such as id, a path such as data.id,
                              or a JSON Pointer such as /items/0/id, in which ~ is
                              ~0 and / is ~1
                            rule: self.matches('^(/([^~]|~[01])*|[^./][^.]*([.][^.]+)*)$')
                        from:
                          description: From is another field or column of the record.
                          maxLength: 256
                          type: string
                          x-kubernetes-validations:
                          - message: write a name such as id, a path such as data.id,
                              or a JSON Pointer such as /items/0/id, in which ~ is
                              ~0 and / is ~1
                            rule: self.matches('^(/([^~]|~[01])*|[^./][^.]*([.][^.]+)*)$')
                        header:
                          description: |-
                            Header is the name of an HTTP or Kafka header, in any letter case. Its value is text.
                            An HTTP header serves only a request that holds one record.
                          maxLength: 256
                          type: string
                          x-kubernetes-validations:
                          - message: write a header's name, using letters, digits,
                              dots, hyphens and underscores
                            rule: self.matches('^[-_.a-zA-Z0-9]+$')
                          - message: 'holds credentials, which would be stored with
                              the record: write another header'
                            rule: '!self.matches(''^(?i)(authorization|proxy-authorization|cookie)$'')'
                        messageKey:
                          description: MessageKey uses the key of the Kafka message.
                          type: boolean
                      required:
                      - field
                      type: object
                      x-kubernetes-validations:
                      - message: 'needs one place to look: write exactly one of from,
                          header and messageKey'
                        rule: '(has(self.from) ? 1 : 0) + (has(self.header) ? 1 :
                          0) + (has(self.messageKey) && self.messageKey ? 1 : 0) ==
                          1'
                      - fieldPath: .from
                        message: 'is the field itself: write the other name that records
                          use'
                        rule: '!has(self.from) || self.from != self.field'
                    maxItems: 16
                    type: array
                    x-kubernetes-list-type: atomic
                  recordsIn:
                    description: |-
                      RecordsIn is the member whose array holds the records, such as "events" for a
                      batch that is sent as one object. An object without that member is one record. It applies to files
                      and HTTP requests, so a Kafka meter can have it only if it accepts records over HTTP.
                    maxLength: 256
                    minLength: 1
                    type: string
                type: object
              ledger:
                description: |-
                  Ledger counts records and sums their amounts, for each day, group and verdict. A
                  Kafka meter can have it only with streaming.http. A batch run writes it to
                  batch.ledger.
                properties:
                  groupBy:
                    description: |-
                      GroupBy are the fields whose values make up a group, such as the customer. None may
                      be listed twice. If it is not set, all records are in one group.
                    items:
                      description: |-
                        FieldName names a field of a record. It is a CSV column name, a dotted path such as
                        data.id, or a JSON Pointer such as /items/0/id.
                      maxLength: 256
                      type: string
                      x-kubernetes-validations:
                      - message: write a name such as id, a path such as data.id,
                          or a JSON Pointer such as /items/0/id, in which ~ is ~0
                          and / is ~1
                        rule: self.matches('^(/([^~]|~[01])*|[^./][^.]*([.][^.]+)*)$')
                    maxItems: 8
                    type: array
                    x-kubernetes-list-type: atomic
                    x-kubernetes-validations:
                    - message: 'a field is listed twice: write it once'
                      rule: self.all(a, self.exists_one(b, a == b))
                  retention:
                    description: |-
                      Retention is how long a streaming meter keeps a day's rows: at least 1d. It has no
                      effect in a batch run. Defaults to 400d.
                    maxLength: 28
                    type: string
                    x-kubernetes-validations:
                    - message: write a duration above zero in whole days, hours, minutes
                        and seconds, such as 90s, 12h, 30d or 1d12h
                      rule: self.matches('^([0-9]{1,5}d)?([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,8}s)?$')
                        && self.matches('[1-9]')
                  sum:
                    description: |-
                      Sum are the fields to add up, as exact decimals. None may be listed twice. If it is
                      not set, records are only counted.
                    items:
                      description: |-
                        FieldName names a field of a record. It is a CSV column name, a dotted path such as
                        data.id, or a JSON Pointer such as /items/0/id.
                      maxLength: 256
                      type: string
                      x-kubernetes-validations:
                      - message: write a name such as id, a path such as data.id,
                          or a JSON Pointer such as /items/0/id, in which ~ is ~0
                          and / is ~1
                        rule: self.matches('^(/([^~]|~[01])*|[^./][^.]*([.][^.]+)*)$')
                    maxItems: 8
                    type: array
                    x-kubernetes-list-type: atomic
                    x-kubernetes-validations:
                    - message: 'a field is listed twice: write it once'
                      rule: self.all(a, self.exists_one(b, a == b))
                  timeZone:
                    description: TimeZone is the time zone in which the ledger's days
                      start. Defaults to UTC.
                    maxLength: 64
                    minLength: 1
                    type: string
                    x-kubernetes-validations:
                    - message: write an IANA time zone such as Europe/Berlin, or UTC
                      rule: self.matches('^[A-Z][-+/_A-Za-z0-9]*$') && self != 'Local'
                        && timestamp(0).getHours(self) >= 0
                type: object
                x-kubernetes-validations:
                - fieldPath: .retention
                  message: 'is shorter than a day, which is what a row covers: write
                    at least 1d'
                  rule: '!has(self.retention) || !self.retention.matches(''^([0-9]{1,5}d)?([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,8}s)?$'')
                    || self.retention.matches(''^0*[1-9][0-9]*d'') || duration(''0s''
                    + self.retention.substring(self.retention.indexOf(''d'') + 1)).getHours()
                    >= 24'
              match:
                description: |-
                  Match selects the fields that make up a record's key. A record is a duplicate if an
                  earlier record in its window has the same key. If this is not set, all fields are
                  compared.
                properties:
                  conflictFields:
                    description: |-
                      ConflictFields are the fields that a duplicate must share with the first arrival,
                      such as the customer and the amount. One that differs in them is reported as a
                      CONFLICT, and is otherwise treated as a duplicate. Their order does not matter, and
                      none may be listed twice. Only for SpecificFields.
                    items:
                      description: |-
                        FieldName names a field of a record. It is a CSV column name, a dotted path such as
                        data.id, or a JSON Pointer such as /items/0/id.
                      maxLength: 256
                      type: string
                      x-kubernetes-validations:
                      - message: write a name such as id, a path such as data.id,
                          or a JSON Pointer such as /items/0/id, in which ~ is ~0
                          and / is ~1
                        rule: self.matches('^(/([^~]|~[01])*|[^./][^.]*([.][^.]+)*)$')
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: atomic
                    x-kubernetes-validations:
                    - message: 'a field is listed twice: write it once'
                      rule: self.all(a, self.exists_one(b, a == b))
                  fields:
                    description: |-
                      Fields are the fields that make up the key. Their order does not matter, and none
                      may be listed twice. SpecificFields requires at least one, and AllFields allows
                      none.
                    items:
                      description: |-
                        FieldName names a field of a record. It is a CSV column name, a dotted path such as
                        data.id, or a JSON Pointer such as /items/0/id.
                      maxLength: 256
                      type: string
                      x-kubernetes-validations:
                      - message: write a name such as id, a path such as data.id,
                          or a JSON Pointer such as /items/0/id, in which ~ is ~0
                          and / is ~1
                        rule: self.matches('^(/([^~]|~[01])*|[^./][^.]*([.][^.]+)*)$')
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: atomic
                    x-kubernetes-validations:
                    - message: 'a field is listed twice: write it once'
                      rule: self.all(a, self.exists_one(b, a == b))
                  ignoreFields:
                    description: |-
                      IgnoreFields are the fields to leave out of the key. None may be listed twice. Only
                      for AllFields.
                    items:
                      description: |-
                        FieldName names a field of a record. It is a CSV column name, a dotted path such as
                        data.id, or a JSON Pointer such as /items/0/id.
                      maxLength: 256
                      type: string
                      x-kubernetes-validations:
                      - message: write a name such as id, a path such as data.id,
                          or a JSON Pointer such as /items/0/id, in which ~ is ~0
                          and / is ~1
                        rule: self.matches('^(/([^~]|~[01])*|[^./][^.]*([.][^.]+)*)$')
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: atomic
                    x-kubernetes-validations:
                    - message: 'a field is listed twice: write it once'
                      rule: self.all(a, self.exists_one(b, a == b))
                  normalize:
                    description: |-
                      Normalize makes different spellings of the compared values equal. NumbersAsText
                      makes the number 7 equal the string "7" and the CSV cell 7, but not "007". Trim
                      ignores white space around text, and LowerCase ignores letter case. The order does
                      not matter, and none may be listed twice. Records are passed on unchanged.
                    items:
                      description: Normalization is a difference between values that
                        a key ignores.
                      enum:
                      - NumbersAsText
                      - Trim
                      - LowerCase
                      maxLength: 16
                      type: string
                    maxItems: 3
                    type: array
                    x-kubernetes-list-type: atomic
                    x-kubernetes-validations:
                    - message: 'a value is listed twice: write it once'
                      rule: self.all(a, self.exists_one(b, a == b))
                  onMissingField:
                    description: |-
                      OnMissingField says what happens to a record in which a key field is absent, null or
                      empty. Error sends the record to the error output. Accept passes it on and stores no
                      key. Compare treats absent, null and empty as distinct values of the field. Only for
                      SpecificFields. Defaults to Error.
                    enum:
                    - Error
                    - Accept
                    - Compare
                    type: string
                  type:
                    description: |-
                      Type selects whether the key is the whole record (AllFields) or only the listed
                      fields (SpecificFields). Defaults to AllFields.
                    enum:
                    - AllFields
                    - SpecificFields
                    type: string
                type: object
                x-kubernetes-validations:
                - fieldPath: .fields
                  message: 'SpecificFields requires at least one field: write fields:
                    [id]'
                  rule: self.?type.orValue('AllFields') == 'AllFields' || (has(self.fields)
                    && size(self.fields) > 0)
                - fieldPath: .fields
                  message: 'has no effect with AllFields: remove it, or write type:
                    SpecificFields'
                  rule: self.?type.orValue('AllFields') == 'SpecificFields' || !has(self.fields)
                    || size(self.fields) == 0
                - fieldPath: .onMissingField
                  message: 'has no effect with AllFields: remove it, or write type:
                    SpecificFields'
                  rule: self.?type.orValue('AllFields') == 'SpecificFields' || !has(self.onMissingField)
                - fieldPath: .ignoreFields
                  message: 'has no effect with SpecificFields: remove it, or write
                    type: AllFields'
                  rule: self.?type.orValue('AllFields') == 'AllFields' || !has(self.ignoreFields)
                    || size(self.ignoreFields) == 0
                - fieldPath: .conflictFields
                  message: 'has no effect with AllFields: remove it, or write type:
                    SpecificFields'
                  rule: self.?type.orValue('AllFields') == 'SpecificFields' || !has(self.conflictFields)
                    || size(self.conflictFields) == 0
              mode:
                default: Streaming
                description: |-
                  Mode selects how the rule runs. Streaming runs a service that keeps its state on a
                  volume. Batch runs a Job over files, and its state ends with the run. The mode
                  cannot change.
                enum:
                - Streaming
                - Batch
                type: string
                x-kubernetes-validations:
                - message: 'cannot change: create another Deduplicator for the other
                    mode'
                  rule: self == oldSelf
              onDuplicate:
                description: |-
                  OnDuplicate says what happens to a duplicate. Discard keeps it out of the output.
                  Pass counts and reports it but also sends it to the output, so that you can try out
                  a rule without dropping anything. Defaults to Discard.
                enum:
                - Discard
                - Pass
                type: string
              pod:
                description: |-
                  Pod adjusts the pods that run the meter, in either mode. It has no effect outside a
                  cluster. "dedup validate" checks only the form of these fields. Errors that the API
                  server finds when the operator creates the workload appear in the status as
                  InvalidSpec.
                properties:
                  affinity:
                    description: |-
                      Affinity is the pod's affinity. If neither this nor topologySpreadConstraints is
                      set, the replicas of a Kafka meter prefer different nodes.
                    properties:
                      nodeAffinity:
                        properties:
                          preferredDuringSchedulingIgnoredDuringExecution:
                            items:
                              properties:
                                preference:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                            x-kubernetes-list-type: atomic
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    matchFields:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                            x-kubernetes-list-type: atomic
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                      x-kubernetes-list-type: atomic
                                  type: object
                                  x-kubernetes-map-type: atomic
                                weight:
                                  format: int32
                                  type: integer
                              required:
                              - preference
                              - weight
                              type: object
                            type: array
                            x-kubernetes-list-type: atomic
                          requiredDuringSchedulingIgnoredDuringExecution:
                            properties:
                              nodeSelectorTerms:
                                items:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                            x-kubernetes-list-type: atomic
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    matchFields:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                            x-kubernetes-list-type: atomic
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                      x-kubernetes-list-type: atomic
                                  type: object
                                  x-kubernetes-map-type: atomic
                                type: array
                                x-kubernetes-list-type: atomic
                            required:
                            - nodeSelectorTerms
                            type: object
                            x-kubernetes-map-type: atomic
                        type: object
                      podAffinity:
                        properties:
                          preferredDuringSchedulingIgnoredDuringExecution:
                            items:
                              properties:
                                podAffinityTerm:
                                  properties:
                                    labelSelector:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                                x-kubernetes-list-type: atomic
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                          x-kubernetes-list-type: atomic
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          type: object
                                      type: object
                                      x-kubernetes-map-type: atomic
                                    matchLabelKeys:
                                      items:
                                        type: string
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    mismatchLabelKeys:
                                      items:
                                        type: string
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    namespaceSelector:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                                x-kubernetes-list-type: atomic
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                          x-kubernetes-list-type: atomic
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          type: object
                                      type: object
                                      x-kubernetes-map-type: atomic
                                    namespaces:
                                      items:
                                        type: string
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    topologyKey:
                                      type: string
                                  required:
                                  - topologyKey
                                  type: object
                                weight:
                                  format: int32
                                  type: integer
                              required:
                              - podAffinityTerm
                              - weight
                              type: object
                            type: array
                            x-kubernetes-list-type: atomic
                          requiredDuringSchedulingIgnoredDuringExecution:
                            items:
                              properties:
                                labelSelector:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                            x-kubernetes-list-type: atomic
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      type: object
                                  type: object
                                  x-kubernetes-map-type: atomic
                                matchLabelKeys:
                                  items:
                                    type: string
                                  type: array
                                  x-kubernetes-list-type: atomic
                                mismatchLabelKeys:
                                  items:
                                    type: string
                                  type: array
                                  x-kubernetes-list-type: atomic
                                namespaceSelector:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                            x-kubernetes-list-type: atomic
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      type: object
                                  type: object
                                  x-kubernetes-map-type: atomic
                                namespaces:
                                  items:
                                    type: string
                                  type: array
                                  x-kubernetes-list-type: atomic
                                topologyKey:
                                  type: string
                              required:
                              - topologyKey
                              type: object
                            type: array
                            x-kubernetes-list-type: atomic
                        type: object
                      podAntiAffinity:
                        properties:
                          preferredDuringSchedulingIgnoredDuringExecution:
                            items:
                              properties:
                                podAffinityTerm:
                                  properties:
                                    labelSelector:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                                x-kubernetes-list-type: atomic
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                          x-kubernetes-list-type: atomic
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          type: object
                                      type: object
                                      x-kubernetes-map-type: atomic
                                    matchLabelKeys:
                                      items:
                                        type: string
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    mismatchLabelKeys:
                                      items:
                                        type: string
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    namespaceSelector:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                                x-kubernetes-list-type: atomic
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                          x-kubernetes-list-type: atomic
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          type: object
                                      type: object
                                      x-kubernetes-map-type: atomic
                                    namespaces:
                                      items:
                                        type: string
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    topologyKey:
                                      type: string
                                  required:
                                  - topologyKey
                                  type: object
                                weight:
                                  format: int32
                                  type: integer
                              required:
                              - podAffinityTerm
                              - weight
                              type: object
                            type: array
                            x-kubernetes-list-type: atomic
                          requiredDuringSchedulingIgnoredDuringExecution:
                            items:
                              properties:
                                labelSelector:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                            x-kubernetes-list-type: atomic
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      type: object
                                  type: object
                                  x-kubernetes-map-type: atomic
                                matchLabelKeys:
                                  items:
                                    type: string
                                  type: array
                                  x-kubernetes-list-type: atomic
                                mismatchLabelKeys:
                                  items:
                                    type: string
                                  type: array
                                  x-kubernetes-list-type: atomic
                                namespaceSelector:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                            x-kubernetes-list-type: atomic
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      type: object
                                  type: object
                                  x-kubernetes-map-type: atomic
                                namespaces:
                                  items:
                                    type: string
                                  type: array
                                  x-kubernetes-list-type: atomic
                                topologyKey:
                                  type: string
                              required:
                              - topologyKey
                              type: object
                            type: array
                            x-kubernetes-list-type: atomic
                        type: object
                    type: object
                  annotations:
                    additionalProperties:
                      type: string
                    description: |-
                      Annotations are added to the pod, and to no other object. They cannot use the keys
                      that the operator sets.
                    type: object
                  containerSecurityContext:
                    description: |-
                      ContainerSecurityContext replaces the engine container's default security context,
                      which has a read-only root file system and meets the restricted Pod Security
                      Standard.
                    properties:
                      allowPrivilegeEscalation:
                        type: boolean
                      appArmorProfile:
                        properties:
                          localhostProfile:
                            type: string
                          type:
                            type: string
                        required:
                        - type
                        type: object
                      capabilities:
                        properties:
                          add:
                            items:
                              type: string
                            type: array
                            x-kubernetes-list-type: atomic
                          drop:
                            items:
                              type: string
                            type: array
                            x-kubernetes-list-type: atomic
                        type: object
                      privileged:
                        type: boolean
                      procMount:
                        type: string
                      readOnlyRootFilesystem:
                        type: boolean
                      runAsGroup:
                        format: int64
                        type: integer
                      runAsNonRoot:
                        type: boolean
                      runAsUser:
                        format: int64
                        type: integer
                      seLinuxOptions:
                        properties:
                          level:
                            type: string
                          role:
                            type: string
                          type:
                            type: string
                          user:
                            type: string
                        type: object
                      seccompProfile:
                        properties:
                          localhostProfile:
                            type: string
                          type:
                            type: string
                        required:
                        - type
                        type: object
                      windowsOptions:
                        properties:
                          gmsaCredentialSpec:
                            type: string
                          gmsaCredentialSpecName:
                            type: string
                          hostProcess:
                            type: boolean
                          runAsUserName:
                            type: string
                        type: object
                    type: object
                  env:
                    description: Env sets environment variables in the engine's container,
                      such as HTTPS_PROXY.
                    items:
                      properties:
                        name:
                          type: string
                        value:
                          type: string
                        valueFrom:
                          properties:
                            configMapKeyRef:
                              properties:
                                key:
                                  type: string
                                name:
                                  default: ""
                                  type: string
                                optional:
                                  type: boolean
                              required:
                              - key
                              type: object
                              x-kubernetes-map-type: atomic
                            fieldRef:
                              properties:
                                apiVersion:
                                  type: string
                                fieldPath:
                                  type: string
                              required:
                              - fieldPath
                              type: object
                              x-kubernetes-map-type: atomic
                            fileKeyRef:
                              properties:
                                key:
                                  type: string
                                optional:
                                  default: false
                                  type: boolean
                                path:
                                  type: string
                                volumeName:
                                  type: string
                              required:
                              - key
                              - path
                              - volumeName
                              type: object
                              x-kubernetes-map-type: atomic
                            resourceFieldRef:
                              properties:
                                containerName:
                                  type: string
                                divisor:
                                  anyOf:
                                  - type: integer
                                  - type: string
                                  pattern: ^[-+]?([0-9]{1,30}([.][0-9]{0,30})?|[.][0-9]{1,30})([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                                  x-kubernetes-int-or-string: true
                                resource:
                                  type: string
                              required:
                              - resource
                              type: object
                              x-kubernetes-map-type: atomic
                            secretKeyRef:
                              properties:
                                key:
                                  type: string
                                name:
                                  default: ""
                                  type: string
                                optional:
                                  type: boolean
                              required:
                              - key
                              type: object
                              x-kubernetes-map-type: atomic
                          type: object
                      required:
                      - name
                      type: object
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  envFrom:
                    description: EnvFrom adds whole Secrets or ConfigMaps to the engine's
                      environment.
                    items:
                      properties:
                        configMapRef:
                          properties:
                            name:
                              default: ""
                              type: string
                            optional:
                              type: boolean
                          type: object
                          x-kubernetes-map-type: atomic
                        prefix:
                          type: string
                        secretRef:
                          properties:
                            name:
                              default: ""
                              type: string
                            optional:
                              type: boolean
                          type: object
                          x-kubernetes-map-type: atomic
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  image:
                    description: |-
                      Image is the engine's container image. Unless it is set, an operator upgrade that
                      brings a new image restarts the meter when its turn comes. The pods change to another
                      image only after a preflight Job has shown that it starts. Defaults to the operator's setting.
                    maxLength: 1024
                    pattern: ^\S+$
                    type: string
                  imagePullPolicy:
                    description: |-
                      ImagePullPolicy is the pull policy of the engine's image. Defaults to the operator's
                      setting.
                    enum:
                    - Always
                    - IfNotPresent
                    - Never
                    type: string
                  imagePullSecrets:
                    description: ImagePullSecrets are the Secrets used to pull the
                      pod's images.
                    items:
                      properties:
                        name:
                          default: ""
                          type: string
                      type: object
                      x-kubernetes-map-type: atomic
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                  labels:
                    additionalProperties:
                      type: string
                    description: |-
                      Labels are added to the pod, and to no other object. They cannot use the keys that
                      the operator sets.
                    type: object
                  nodeSelector:
                    additionalProperties:
                      type: string
                    description: NodeSelector is the pod's node selector.
                    type: object
                  priorityClassName:
                    description: PriorityClassName is the pod's priority class.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  resources:
                    description: |-
                      Resources are the engine container's requests and limits. They replace the default
                      as a whole. The engine adapts its memory use to the memory limit, which must be at
                      least 128Mi. The default has no limits, and requests 100m of CPU and 256Mi of memory
                      (128Mi in Batch mode).
                    properties:
                      claims:
                        items:
                          properties:
                            name:
                              type: string
                            request:
                              type: string
                          required:
                          - name
                          type: object
                        type: array
                        x-kubernetes-list-map-keys:
                        - name
                        x-kubernetes-list-type: map
                      limits:
                        additionalProperties:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^[-+]?([0-9]{1,30}([.][0-9]{0,30})?|[.][0-9]{1,30})([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                          x-kubernetes-int-or-string: true
                        type: object
                      requests:
                        additionalProperties:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^[-+]?([0-9]{1,30}([.][0-9]{0,30})?|[.][0-9]{1,30})([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                          x-kubernetes-int-or-string: true
                        type: object
                    type: object
                  securityContext:
                    description: |-
                      SecurityContext replaces the pod's default security context, which sets the
                      RuntimeDefault seccomp profile, and "fsGroup: 65532" so that volumes are writable.
                      On OpenShift, which assigns that group itself, set it to {}.
                    properties:
                      appArmorProfile:
                        properties:
                          localhostProfile:
                            type: string
                          type:
                            type: string
                        required:
                        - type
                        type: object
                      fsGroup:
                        format: int64
                        type: integer
                      fsGroupChangePolicy:
                        type: string
                      runAsGroup:
                        format: int64
                        type: integer
                      runAsNonRoot:
                        type: boolean
                      runAsUser:
                        format: int64
                        type: integer
                      seLinuxChangePolicy:
                        type: string
                      seLinuxOptions:
                        properties:
                          level:
                            type: string
                          role:
                            type: string
                          type:
                            type: string
                          user:
                            type: string
                        type: object
                      seccompProfile:
                        properties:
                          localhostProfile:
                            type: string
                          type:
                            type: string
                        required:
                        - type
                        type: object
                      supplementalGroups:
                        items:
                          format: int64
                          type: integer
                        type: array
                        x-kubernetes-list-type: atomic
                      supplementalGroupsPolicy:
                        type: string
                      sysctls:
                        items:
                          properties:
                            name:
                              type: string
                            value:
                              type: string
                          required:
                          - name
                          - value
                          type: object
                        type: array
                        x-kubernetes-list-type: atomic
                      windowsOptions:
                        properties:
                          gmsaCredentialSpec:
                            type: string
                          gmsaCredentialSpecName:
                            type: string
                          hostProcess:
                            type: boolean
                          runAsUserName:
                            type: string
                        type: object
                    type: object
                  serviceAccountName:
                    description: |-
                      ServiceAccountName is the pod's service account. The pod gets an API token only if
                      this is set.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  terminationGracePeriodSeconds:
                    description: |-
                      TerminationGracePeriodSeconds is how long the pod has to stop. With streaming.meter,
                      your containers stop first and then the engine. Defaults to 30, or 60 with
                      streaming.meter; a Kafka meter with streaming.http gets 15 more.
                    format: int64
                    minimum: 1
                    type: integer
                  tolerations:
                    description: Tolerations are the pod's tolerations.
                    items:
                      properties:
                        effect:
                          type: string
                        key:
                          type: string
                        operator:
                          type: string
                        tolerationSeconds:
                          format: int64
                          type: integer
                        value:
                          type: string
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  topologySpreadConstraints:
                    description: TopologySpreadConstraints are the pod's topology
                      spread constraints.
                    items:
                      properties:
                        labelSelector:
                          properties:
                            matchExpressions:
                              items:
                                properties:
                                  key:
                                    type: string
                                  operator:
                                    type: string
                                  values:
                                    items:
                                      type: string
                                    type: array
                                    x-kubernetes-list-type: atomic
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                              x-kubernetes-list-type: atomic
                            matchLabels:
                              additionalProperties:
                                type: string
                              type: object
                          type: object
                          x-kubernetes-map-type: atomic
                        matchLabelKeys:
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                        maxSkew:
                          format: int32
                          type: integer
                        minDomains:
                          format: int32
                          type: integer
                        nodeAffinityPolicy:
                          type: string
                        nodeTaintsPolicy:
                          type: string
                        topologyKey:
                          type: string
                        whenUnsatisfiable:
                          type: string
                      required:
                      - maxSkew
                      - topologyKey
                      - whenUnsatisfiable
                      type: object
                    type: array
                    x-kubernetes-list-map-keys:
                    - topologyKey
                    - whenUnsatisfiable
                    x-kubernetes-list-type: map
                type: object
              previousRule:
                description: |-
                  PreviousRule lets an HTTP meter change its key without passing duplicates. Set it in
                  the edit that raises stateEpoch, to the rule that the meter had until then. A record
                  is a duplicate if either rule remembers it. Remove it after the time in
                  status.previousKeysExpire.
                properties:
                  calendar:
                    description: Calendar is the earlier spec.calendar.
                    properties:
                      timeZone:
                        description: TimeZone is the time zone in which windows start
                          and end. Defaults to UTC.
                        maxLength: 64
                        minLength: 1
                        type: string
                        x-kubernetes-validations:
                        - message: write an IANA time zone such as Europe/Berlin,
                            or UTC
                          rule: self.matches('^[A-Z][-+/_A-Za-z0-9]*$') && self !=
                            'Local' && timestamp(0).getHours(self) >= 0
                      unit:
                        description: Unit is the length of each window.
                        enum:
                        - Hour
                        - Day
                        - Week
                        - Month
                        type: string
                      weekStart:
                        description: WeekStart is the first day of the week. Only
                          for the unit Week. Defaults to Monday.
                        enum:
                        - Monday
                        - Tuesday
                        - Wednesday
                        - Thursday
                        - Friday
                        - Saturday
                        - Sunday
                        type: string
                    required:
                    - unit
                    type: object
                    x-kubernetes-map-type: atomic
                    x-kubernetes-validations:
                    - fieldPath: .weekStart
                      message: 'has no effect unless the unit is Week: remove it,
                        or write unit: Week'
                      rule: '!has(self.weekStart) || self.unit == ''Week'''
                  eventTime:
                    description: EventTime is the earlier spec.eventTime. Its retention
                      may be left out.
                    properties:
                      field:
                        description: Field is the field that holds the timestamp.
                        maxLength: 256
                        type: string
                        x-kubernetes-validations:
                        - message: write a name such as id, a path such as data.id,
                            or a JSON Pointer such as /items/0/id, in which ~ is ~0
                            and / is ~1
                          rule: self.matches('^(/([^~]|~[01])*|[^./][^.]*([.][^.]+)*)$')
                      format:
                        description: |-
                          Format is the timestamp's format: ISO8601, epoch_s, epoch_ms, epoch_us, epoch_ns, or
                          a Java-style pattern such as "yyyy-MM-dd HH:mm:ss". See docs/reference/rules.md for
                          the pattern letters.
                        maxLength: 128
                        minLength: 1
                        type: string
                        x-kubernetes-validations:
                        - message: write ISO8601, epoch_s, epoch_ms, epoch_us, epoch_ns,
                            or a pattern of the letters y u M d D H h m s S a E X
                            x Z z with any other letter in single quotes, such as
                            yyyy-MM-dd'T'HH:mm:ss
                          rule: self.matches("^(ISO8601|epoch_(s|ms|us|ns)|([^A-Za-z']|[yYuMdDHhmsSaEXxZz]|'[^']*')*)$")
                        - message: 'YYYY is the year of the week, which is wrong around
                            New Year: write yyyy'
                          rule: '!self.matches("^([^'']|''[^'']*'')*Y")'
                        - message: 'DD is the day of the year: write dd for the day
                            of the month'
                          rule: '!self.matches("^([^'']|''[^'']*'')*D") || !self.matches("^([^'']|''[^'']*'')*M")'
                        - message: 'hh is the hour from 1 to 12 and a is AM or PM,
                            so each needs the other: write HH, or hh with a'
                          rule: self == "ISO8601" || self.startsWith("epoch_") ||
                            self.matches("^([^']|'[^']*')*h") == self.matches("^([^']|'[^']*')*a")
                        - message: 'has no year: add yyyy'
                          rule: self == "ISO8601" || self.startsWith("epoch_") ||
                            self.matches("^([^']|'[^']*')*[yYu]")
                      retention:
                        description: |-
                          Retention is how long a key is remembered after its first arrival. It must cover the
                          calendar unit: at least 1h for Hour, 1d for Day, 7d for Week and 31d for Month.
                          Defaults to 60d.
                        maxLength: 28
                        type: string
                        x-kubernetes-validations:
                        - message: write a duration above zero in whole days, hours,
                            minutes and seconds, such as 90s, 12h, 30d or 1d12h
                          rule: self.matches('^([0-9]{1,5}d)?([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,8}s)?$')
                            && self.matches('[1-9]')
                      timeZone:
                        description: |-
                          TimeZone is the time zone of timestamps that have no offset. Defaults to
                          calendar.timeZone.
                        maxLength: 64
                        minLength: 1
                        type: string
                        x-kubernetes-validations:
                        - message: write an IANA time zone such as Europe/Berlin,
                            or UTC
                          rule: self.matches('^[A-Z][-+/_A-Za-z0-9]*$') && self !=
                            'Local' && timestamp(0).getHours(self) >= 0
                    required:
                    - field
                    - format
                    type: object
                  input:
                    description: |-
                      Input is the earlier spec.input. Only its fallbacks are needed: a request is split
                      into records once, by the current settings.
                    properties:
                      cloudEvents:
                        description: |-
                          CloudEvents reads a CloudEvent in binary mode, whose attributes are HTTP or Kafka
                          headers, as its structured JSON form. Both modes then give the same key, and the
                          event's body is the field "data". Other records are read as they are.
                        type: boolean
                      fallbacks:
                        description: |-
                          Fallbacks say where to find a match field or a timestamp that is absent, null or
                          empty in a record. They are tried in order, and the first value that is found
                          compares as if it had been in the record.
                        items:
                          description: |-
                            Fallback is another place to look for a field. Set exactly one of "from", "header" and
                            messageKey.
                          properties:
                            field:
                              description: |-
                                Field is the field that may be missing. It must be in match.fields, or be
                                eventTime.field, ageLimit.field or batch.arrivalTimeField.
                              maxLength: 256
                              type: string
                              x-kubernetes-validations:
                              - message: write a name such as id, a path such as data.id,
                                  or a JSON Pointer such as /items/0/id, in which
                                  ~ is ~0 and / is ~1
                                rule: self.matches('^(/([^~]|~[01])*|[^./][^.]*([.][^.]+)*)$')
                            from:
                              description: From is another field or column of the
                                record.
                              maxLength: 256
                              type: string
                              x-kubernetes-validations:
                              - message: write a name such as id, a path such as data.id,
                                  or a JSON Pointer such as /items/0/id, in which
                                  ~ is ~0 and / is ~1
                                rule: self.matches('^(/([^~]|~[01])*|[^./][^.]*([.][^.]+)*)$')
                            header:
                              description: |-
                                Header is the name of an HTTP or Kafka header, in any letter case. Its value is text.
                                An HTTP header serves only a request that holds one record.
                              maxLength: 256
                              type: string
                              x-kubernetes-validations:
                              - message: write a header's name, using letters, digits,
                                  dots, hyphens and underscores
                                rule: self.matches('^[-_.a-zA-Z0-9]+$')
                              - message: 'holds credentials, which would be stored
                                  with the record: write another header'
                                rule: '!self.matches(''^(?i)(authorization|proxy-authorization|cookie)$'')'
                            messageKey:
                              description: MessageKey uses the key of the Kafka message.
                              type: boolean
                          required:
                          - field
                          type: object
                          x-kubernetes-validations:
                          - message: 'needs one place to look: write exactly one of
                              from, header and messageKey'
                            rule: '(has(self.from) ? 1 : 0) + (has(self.header) ?
                              1 : 0) + (has(self.messageKey) && self.messageKey ?
                              1 : 0) == 1'
                          - fieldPath: .from
                            message: 'is the field itself: write the other name that
                              records use'
                            rule: '!has(self.from) || self.from != self.field'
                        maxItems: 16
                        type: array
                        x-kubernetes-list-type: atomic
                      recordsIn:
                        description: |-
                          RecordsIn is the member whose array holds the records, such as "events" for a
                          batch that is sent as one object. An object without that member is one record. It applies to files
                          and HTTP requests, so a Kafka meter can have it only if it accepts records over HTTP.
                        maxLength: 256
                        minLength: 1
                        type: string
                    type: object
                  match:
                    description: Match is the earlier spec.match. Its conflictFields
                      may be left out.
                    properties:
                      conflictFields:
                        description: |-
                          ConflictFields are the fields that a duplicate must share with the first arrival,
                          such as the customer and the amount. One that differs in them is reported as a
                          CONFLICT, and is otherwise treated as a duplicate. Their order does not matter, and
                          none may be listed twice. Only for SpecificFields.
                        items:
                          description: |-
                            FieldName names a field of a record. It is a CSV column name, a dotted path such as
                            data.id, or a JSON Pointer such as /items/0/id.
                          maxLength: 256
                          type: string
                          x-kubernetes-validations:
                          - message: write a name such as id, a path such as data.id,
                              or a JSON Pointer such as /items/0/id, in which ~ is
                              ~0 and / is ~1
                            rule: self.matches('^(/([^~]|~[01])*|[^./][^.]*([.][^.]+)*)$')
                        maxItems: 64
                        type: array
                        x-kubernetes-list-type: atomic
                        x-kubernetes-validations:
                        - message: 'a field is listed twice: write it once'
                          rule: self.all(a, self.exists_one(b, a == b))
                      fields:
                        description: |-
                          Fields are the fields that make up the key. Their order does not matter, and none
                          may be listed twice. SpecificFields requires at least one, and AllFields allows
                          none.
                        items:
                          description: |-
                            FieldName names a field of a record. It is a CSV column name, a dotted path such as
                            data.id, or a JSON Pointer such as /items/0/id.
                          maxLength: 256
                          type: string
                          x-kubernetes-validations:
                          - message: write a name such as id, a path such as data.id,
                              or a JSON Pointer such as /items/0/id, in which ~ is
                              ~0 and / is ~1
                            rule: self.matches('^(/([^~]|~[01])*|[^./][^.]*([.][^.]+)*)$')
                        maxItems: 64
                        type: array
                        x-kubernetes-list-type: atomic
                        x-kubernetes-validations:
                        - message: 'a field is listed twice: write it once'
                          rule: self.all(a, self.exists_one(b, a == b))
                      ignoreFields:
                        description: |-
                          IgnoreFields are the fields to leave out of the key. None may be listed twice. Only
                          for AllFields.
                        items:
                          description: |-
                            FieldName names a field of a record. It is a CSV column name, a dotted path such as
                            data.id, or a JSON Pointer such as /items/0/id.
                          maxLength: 256
                          type: string
                          x-kubernetes-validations:
                          - message: write a name such as id, a path such as data.id,
                              or a JSON Pointer such as /items/0/id, in which ~ is
                              ~0 and / is ~1
                            rule: self.matches('^(/([^~]|~[01])*|[^./][^.]*([.][^.]+)*)$')
                        maxItems: 64
                        type: array
                        x-kubernetes-list-type: atomic
                        x-kubernetes-validations:
                        - message: 'a field is listed twice: write it once'
                          rule: self.all(a, self.exists_one(b, a == b))
                      normalize:
                        description: |-
                          Normalize makes different spellings of the compared values equal. NumbersAsText
                          makes the number 7 equal the string "7" and the CSV cell 7, but not "007". Trim
                          ignores white space around text, and LowerCase ignores letter case. The order does
                          not matter, and none may be listed twice. Records are passed on unchanged.
                        items:
                          description: Normalization is a difference between values
                            that a key ignores.
                          enum:
                          - NumbersAsText
                          - Trim
                          - LowerCase
                          maxLength: 16
                          type: string
                        maxItems: 3
                        type: array
                        x-kubernetes-list-type: atomic
                        x-kubernetes-validations:
                        - message: 'a value is listed twice: write it once'
                          rule: self.all(a, self.exists_one(b, a == b))
                      onMissingField:
                        description: |-
                          OnMissingField says what happens to a record in which a key field is absent, null or
                          empty. Error sends the record to the error output. Accept passes it on and stores no
                          key. Compare treats absent, null and empty as distinct values of the field. Only for
                          SpecificFields. Defaults to Error.
                        enum:
                        - Error
                        - Accept
                        - Compare
                        type: string
                      type:
                        description: |-
                          Type selects whether the key is the whole record (AllFields) or only the listed
                          fields (SpecificFields). Defaults to AllFields.
                        enum:
                        - AllFields
                        - SpecificFields
                        type: string
                    type: object
                    x-kubernetes-validations:
                    - fieldPath: .fields
                      message: 'SpecificFields requires at least one field: write
                        fields: [id]'
                      rule: self.?type.orValue('AllFields') == 'AllFields' || (has(self.fields)
                        && size(self.fields) > 0)
                    - fieldPath: .fields
                      message: 'has no effect with AllFields: remove it, or write
                        type: SpecificFields'
                      rule: self.?type.orValue('AllFields') == 'SpecificFields' ||
                        !has(self.fields) || size(self.fields) == 0
                    - fieldPath: .onMissingField
                      message: 'has no effect with AllFields: remove it, or write
                        type: SpecificFields'
                      rule: self.?type.orValue('AllFields') == 'SpecificFields' ||
                        !has(self.onMissingField)
                    - fieldPath: .ignoreFields
                      message: 'has no effect with SpecificFields: remove it, or write
                        type: AllFields'
                      rule: self.?type.orValue('AllFields') == 'AllFields' || !has(self.ignoreFields)
                        || size(self.ignoreFields) == 0
                    - fieldPath: .conflictFields
                      message: 'has no effect with AllFields: remove it, or write
                        type: SpecificFields'
                      rule: self.?type.orValue('AllFields') == 'SpecificFields' ||
                        !has(self.conflictFields) || size(self.conflictFields) ==
                        0
                  referenceTime:
                    default: ProcessingTime
                    description: ReferenceTime is the earlier spec.referenceTime.
                    enum:
                    - ProcessingTime
                    - EventTime
                    type: string
                  rolling:
                    description: |-
                      Rolling is the earlier spec.rolling. It may be left out, because each stored key has
                      its own expiry.
                    properties:
                      duration:
                        description: |-
                          Duration is how long a key is remembered after its first arrival. A new duration
                          applies only to timers that start after the change. Defaults to 30d.
                        maxLength: 28
                        type: string
                        x-kubernetes-validations:
                        - message: write a duration above zero in whole days, hours,
                            minutes and seconds, such as 90s, 12h, 30d or 1d12h
                          rule: self.matches('^([0-9]{1,5}d)?([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,8}s)?$')
                            && self.matches('[1-9]')
                      resetOnDuplicate:
                        description: ResetOnDuplicate makes each duplicate restart
                          its key's timer.
                        type: boolean
                    type: object
                  stateEpoch:
                    default: 0
                    description: StateEpoch is the earlier spec.stateEpoch.
                    format: int32
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                  strategy:
                    default: RollingDuration
                    description: Strategy is the earlier spec.strategy.
                    enum:
                    - RollingDuration
                    - FixedCalendarWindow
                    type: string
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-validations:
                - fieldPath: .eventTime
                  message: 'belongs with referenceTime: EventTime: copy both from
                    the earlier spec'
                  rule: (self.referenceTime == 'EventTime') == has(self.eventTime)
                - fieldPath: .calendar
                  message: 'belongs with strategy: FixedCalendarWindow: copy both
                    from the earlier spec'
                  rule: (self.strategy == 'FixedCalendarWindow') == has(self.calendar)
              referenceTime:
                default: ProcessingTime
                description: |-
                  ReferenceTime is the time that places a record in a window: when the record arrives
                  (ProcessingTime), or the timestamp that it carries (EventTime). EventTime requires
                  the strategy FixedCalendarWindow.
                enum:
                - ProcessingTime
                - EventTime
                type: string
              rolling:
                description: |-
                  Rolling configures the window if the strategy is RollingDuration, and is not allowed
                  otherwise.
                properties:
                  duration:
                    description: |-
                      Duration is how long a key is remembered after its first arrival. A new duration
                      applies only to timers that start after the change. Defaults to 30d.
                    maxLength: 28
                    type: string
                    x-kubernetes-validations:
                    - message: write a duration above zero in whole days, hours, minutes
                        and seconds, such as 90s, 12h, 30d or 1d12h
                      rule: self.matches('^([0-9]{1,5}d)?([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,8}s)?$')
                        && self.matches('[1-9]')
                  resetOnDuplicate:
                    description: ResetOnDuplicate makes each duplicate restart its
                      key's timer.
                    type: boolean
                type: object
              stateEpoch:
                default: 0
                description: |-
                  StateEpoch numbers the set of keys that a streaming meter remembers. Change it
                  whenever you change match.type, match.fields, match.ignoreFields, match.normalize,
                  referenceTime, "strategy", "calendar" or the Kafka consumer group, or add or remove
                  streaming.kafka without importKeys. Keys stored under another epoch are not
                  recognised, so duplicates of those records pass, unless you set previousRule. It must
                  be 0 in Batch mode.
                format: int32
                maximum: 2147483647
                minimum: 0
                type: integer
              strategy:
                default: RollingDuration
                description: |-
                  Strategy is the kind of window within which a repeated key is a duplicate.
                  RollingDuration starts a timer when a key first arrives. FixedCalendarWindow uses
                  calendar hours, days, weeks or months.
                enum:
                - RollingDuration
                - FixedCalendarWindow
                type: string
              streaming:
                description: Streaming holds the settings of Streaming mode.
                properties:
                  http:
                    description: |-
                      HTTP configures the meter's HTTP API, and the delivery of accepted records. A meter
                      with "kafka" has that API only if this is set. An empty object, {}, is enough.
                    properties:
                      acceptRecords:
                        description: |-
                          AcceptRecords says whether a Kafka meter takes records on POST /v1/records. It relies
                          on the rule to drop the records of a retried request, so this must be false with
                          "onMissingField: Accept", "onDuplicate: Pass", a calendar window by processing time,
                          or partitionedByKey. The other routes and the output work either way. It is allowed
                          only with "kafka". Defaults to true.
                        type: boolean
                      errorRetention:
                        description: |-
                          ErrorRetention is how long duplicate and invalid records stay in the error output.
                          DELIVERY_REFUSED and DELIVERY_UNKNOWN entries never expire: they stay until you
                          replay or dismiss them. It is not allowed with "kafka". Defaults to 7d.
                        maxLength: 28
                        type: string
                        x-kubernetes-validations:
                        - message: write a duration above zero in whole days, hours,
                            minutes and seconds, such as 90s, 12h, 30d or 1d12h
                          rule: self.matches('^([0-9]{1,5}d)?([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,8}s)?$')
                            && self.matches('[1-9]')
                      namedTokensSecretName:
                        description: |-
                          NamedTokensSecretName names a Secret with more tokens, which are valid beside those
                          of tokenSecretName. Each key is send.NAME, read.NAME or admin.NAME, and its value is
                          the token. Adding or removing a key needs no restart. The key identifies the caller
                          in error entries, metrics and the audit log.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                      output:
                        description: |-
                          Output is the HTTP endpoint to which accepted records are delivered. Without it, an
                          HTTP meter only returns verdicts, and senders forward the accepted records themselves.
                          A Kafka meter then writes them only to kafka.outputTopic.
                        properties:
                          alreadyDelivered:
                            description: |-
                              AlreadyDelivered lists the responses by which the receiver says that it already has
                              a record. A request that gets one is split and sent again, and a single record that
                              gets one counts as already delivered. Set it only if the receiver drops repeats by
                              the record's own ID, or records may be billed twice.
                            items:
                              description: ResponseMatch selects responses from the
                                receiver.
                              properties:
                                bodyContains:
                                  description: |-
                                    BodyContains is text that must occur, in the same letter case, in the response's
                                    body. Without it, every response with this status matches.
                                  maxLength: 256
                                  minLength: 1
                                  type: string
                                status:
                                  description: Status is the response's HTTP status
                                    code.
                                  format: int32
                                  maximum: 599
                                  minimum: 300
                                  type: integer
                              required:
                              - status
                              type: object
                            maxItems: 16
                            type: array
                            x-kubernetes-list-type: atomic
                          concurrency:
                            description: |-
                              Concurrency is the maximum number of requests in flight. Above 1, records may reach
                              the receiver out of order. Defaults to 1.
                            format: int32
                            maximum: 64
                            minimum: 1
                            type: integer
                          format:
                            description: |-
                              Format is the format of the request body: one record per line (NDJSON), a JSON array
                              (Array), or a single record (Object). Defaults to NDJSON.
                            enum:
                            - NDJSON
                            - Array
                            - Object
                            type: string
                          headersSecretName:
                            description: HeadersSecretName names a Secret. Each of
                              its keys is sent as a request header.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            type: string
                          maxRecords:
                            description: |-
                              MaxRecords is the maximum number of records in one request. Not for the format
                              Object. Defaults to 1000.
                            format: int32
                            maximum: 100000
                            minimum: 1
                            type: integer
                          oauth2:
                            description: |-
                              OAuth2 makes the meter fetch an access token, and send it as a bearer token. It
                              replaces any Authorization header from headersSecretName.
                            properties:
                              scopes:
                                description: |-
                                  Scopes are the scopes to request, one per item, each up to 256 characters. Without
                                  them, the token endpoint chooses.
                                items:
                                  pattern: ^[!#-\[\]-~]{1,256}$
                                  type: string
                                maxItems: 32
                                type: array
                                x-kubernetes-list-type: atomic
                              secretName:
                                description: SecretName names a Secret with the keys
                                  "clientID" and "clientSecret".
                                maxLength: 253
                                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                type: string
                              tokenURL:
                                description: |-
                                  TokenURL is the http:// or https:// address of the token endpoint. It must not
                                  contain a user or password.
                                maxLength: 2048
                                type: string
                                x-kubernetes-validations:
                                - message: write an http:// or https:// address with
                                    no user, password, space or fragment; credentials
                                    go in secretName
                                  rule: self.matches('^https?://[^/?#@ :][^/?#@ ]*([/?][^#
                                    ]*)?$') && isURL(self)
                            required:
                            - secretName
                            - tokenURL
                            type: object
                          url:
                            description: |-
                              URL is the http:// or https:// address to which records are posted. It must not
                              contain a user or password: put credentials in the Secret that headersSecretName
                              names.
                            maxLength: 2048
                            type: string
                            x-kubernetes-validations:
                            - message: write an http:// or https:// address with no
                                user, password, space or fragment; credentials go
                                in headersSecretName
                              rule: self.matches('^https?://[^/?#@ :][^/?#@ ]*([/?][^#
                                ]*)?$') && isURL(self)
                          wrapIn:
                            description: |-
                              WrapIn wraps the array in a JSON object, as the member with this name. Without it,
                              the body is a bare array. Only for the format Array.
                            maxLength: 256
                            minLength: 1
                            type: string
                        required:
                        - url
                        type: object
                        x-kubernetes-validations:
                        - fieldPath: .wrapIn
                          message: 'has no effect unless the format is Array: remove
                            it, or write format: Array'
                          rule: '!has(self.wrapIn) || self.?format.orValue(''NDJSON'')
                            == ''Array'''
                        - fieldPath: .maxRecords
                          message: 'has no effect with Object, which sends one record
                            per request: remove it, or write format: Array'
                          rule: '!has(self.maxRecords) || self.?format.orValue(''NDJSON'')
                            != ''Object'''
                      tlsSecretName:
                        description: |-
                          TLSSecretName names a Secret with the keys "tls.crt" and "tls.key". If it is set,
                          the API serves only HTTPS, and otherwise plain HTTP.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                      tokenSecretName:
                        description: |-
                          TokenSecretName names a Secret. Its key "token" holds the sender token,
                          and its optional key "adminToken" holds the token for the admin routes. Defaults to
                          a generated Secret, NAME-token.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                    type: object
                  kafka:
                    description: |-
                      Kafka keeps the meter's state in Kafka, so that it can have several replicas. Records
                      come from a topic and go to another. With "http", they can also arrive and be
                      delivered over HTTP. It cannot be combined with storage.backup or storage.restore.
                    properties:
                      brokers:
                        description: |-
                          Brokers are the bootstrap brokers. You can change them, but only to other brokers of
                          the same cluster.
                        items:
                          description: Broker is a host and port with no scheme, such
                            as kafka.example.com:9092.
                          maxLength: 259
                          type: string
                          x-kubernetes-validations:
                          - message: write one host and its port, with no scheme,
                              such as kafka.example.com:9092
                            rule: self.matches(r'^([-._a-zA-Z0-9]+|\[[0-9a-fA-F:.]+\]):[1-9][0-9]{0,4}$')
                              && int(self.substring(self.lastIndexOf(':') + 1)) <=
                              65535
                        maxItems: 32
                        minItems: 1
                        type: array
                        x-kubernetes-list-type: atomic
                      consumerGroup:
                        description: |-
                          ConsumerGroup is the meter's consumer group, in letters, digits, dots, hyphens and
                          underscores. It is also the prefix of the internal topics and transactional IDs, so
                          a meter with a new group starts with empty state. Defaults to dedup.NAMESPACE.NAME.
                        maxLength: 237
                        type: string
                        x-kubernetes-validations:
                        - message: 'is also used as a prefix of topic names: write
                            letters, digits, dots, hyphens and underscores'
                          rule: self.matches('^[-._a-zA-Z0-9]+$')
                      errorTopic:
                        description: |-
                          ErrorTopic is the topic for the error output, which has one entry for each duplicate
                          or invalid record.
                        maxLength: 249
                        type: string
                        x-kubernetes-validations:
                        - message: write a topic name, using letters, digits, dots,
                            hyphens and underscores
                          rule: self.matches('^[-._a-zA-Z0-9]+$') && self != '.' &&
                            self != '..'
                        - message: 'is one of the engine''s internal topics: write
                            another topic'
                          rule: '!self.matches(''^dedup[.][^.]+[.][^.]+[.](changelog|repartition)$'')'
                      importKeys:
                        description: |-
                          ImportKeys copies an HTTP meter's keys into Kafka, so that you can add "kafka" to that
                          meter without changing stateEpoch. Set it in the same edit, and remove it when the
                          meter is Ready. Records in the outbox are delivered first. It needs a new consumer
                          group and no unresolved undelivered record, and is not allowed with partitionedByKey.
                        type: boolean
                      inputTopic:
                        description: |-
                          InputTopic is the topic to read records from, with one record per message. You
                          create the input, output and error topics, and they must be three different topics.
                          It is required unless the meter accepts records over HTTP.
                        maxLength: 249
                        type: string
                        x-kubernetes-validations:
                        - message: write a topic name, using letters, digits, dots,
                            hyphens and underscores
                          rule: self.matches('^[-._a-zA-Z0-9]+$') && self != '.' &&
                            self != '..'
                        - message: 'is one of the engine''s internal topics: write
                            another topic'
                          rule: '!self.matches(''^dedup[.][^.]+[.][^.]+[.](changelog|repartition)$'')'
                      internalTopics:
                        description: InternalTopics configures the topics that the
                          engine creates.
                        properties:
                          partitions:
                            description: |-
                              Partitions is the number of partitions across which keys are spread, and so the
                              maximum number of replicas that have work. It can change only together with
                              consumerGroup. It is not allowed with partitionedByKey, which uses the input topic's
                              partitions. Defaults to 12.
                            format: int32
                            maximum: 256
                            minimum: 1
                            type: integer
                          replicationFactor:
                            description: |-
                              ReplicationFactor is the replication factor of the internal topics. It is used only
                              when they are created. Defaults to the brokers' setting.
                            format: int32
                            maximum: 32767
                            minimum: 1
                            type: integer
                        type: object
                      outputTopic:
                        description: |-
                          OutputTopic is the topic for accepted records. Its consumers must set
                          "isolation.level=read_committed". It is required unless http.output is set.
                        maxLength: 249
                        type: string
                        x-kubernetes-validations:
                        - message: write a topic name, using letters, digits, dots,
                            hyphens and underscores
                          rule: self.matches('^[-._a-zA-Z0-9]+$') && self != '.' &&
                            self != '..'
                        - message: 'is one of the engine''s internal topics: write
                            another topic'
                          rule: '!self.matches(''^dedup[.][^.]+[.][^.]+[.](changelog|repartition)$'')'
                      partitionedByKey:
                        description: |-
                          PartitionedByKey declares that all copies of a record are on the same partition of
                          the input topic, so the engine need not repartition them. If copies are on different
                          partitions, they pass as new records. It can change only together with
                          consumerGroup.
                        type: boolean
                      sasl:
                        description: |-
                          SASL authenticates to the brokers with a password, an OAuth 2.0 access token or an
                          AWS identity. Without it, the meter does not use SASL.
                        properties:
                          extensions:
                            additionalProperties:
                              description: SASLExtension is the value of a SASL extension,
                                in printable ASCII.
                              pattern: ^[ -~]{1,256}$
                              type: string
                            description: |-
                              Extensions are the SASL extensions that are sent with the access token, such as
                              Confluent Cloud's "logicalCluster" and "identityPoolId". Only for OAUTHBEARER.
                            maxProperties: 16
                            type: object
                            x-kubernetes-validations:
                            - message: write only letters, at most 64, without the
                                prefix extension_; the name auth is reserved
                              rule: self.all(name, name != 'auth' && name.matches('^[a-zA-Z]{1,64}$'))
                          mechanism:
                            description: |-
                              Mechanism is the SASL mechanism. AWS_MSK_IAM requires "tls", and takes its
                              credentials from the AWS SDK's default chain, such as those of
                              pod.serviceAccountName.
                            enum:
                            - PLAIN
                            - SCRAM-SHA-256
                            - SCRAM-SHA-512
                            - OAUTHBEARER
                            - AWS_MSK_IAM
                            type: string
                          oauth2:
                            description: |-
                              OAuth2 says where the meter gets its access token. It is required with OAUTHBEARER,
                              and not allowed with the other mechanisms.
                            properties:
                              scopes:
                                description: |-
                                  Scopes are the scopes to request, one per item, each up to 256 characters. Without
                                  them, the token endpoint chooses.
                                items:
                                  pattern: ^[!#-\[\]-~]{1,256}$
                                  type: string
                                maxItems: 32
                                type: array
                                x-kubernetes-list-type: atomic
                              secretName:
                                description: SecretName names a Secret with the keys
                                  "clientID" and "clientSecret".
                                maxLength: 253
                                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                type: string
                              tokenURL:
                                description: |-
                                  TokenURL is the http:// or https:// address of the token endpoint. It must not
                                  contain a user or password.
                                maxLength: 2048
                                type: string
                                x-kubernetes-validations:
                                - message: write an http:// or https:// address with
                                    no user, password, space or fragment; credentials
                                    go in secretName
                                  rule: self.matches('^https?://[^/?#@ :][^/?#@ ]*([/?][^#
                                    ]*)?$') && isURL(self)
                            required:
                            - secretName
                            - tokenURL
                            type: object
                          secretName:
                            description: |-
                              SecretName names a Secret with the keys "username" and "password". It is required
                              with PLAIN and SCRAM, and not allowed with the other mechanisms.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            type: string
                        required:
                        - mechanism
                        type: object
                        x-kubernetes-validations:
                        - fieldPath: .secretName
                          message: 'is required: write the name of a Secret with the
                            keys username and password'
                          rule: '!has(self.mechanism) || has(self.secretName) || self.mechanism
                            in [''OAUTHBEARER'', ''AWS_MSK_IAM'']'
                        - fieldPath: .secretName
                          message: 'has no effect with this mechanism: remove it.
                            OAUTHBEARER uses oauth2.secretName, and AWS_MSK_IAM uses
                            the pod''s AWS credentials'
                          rule: '!has(self.mechanism) || !has(self.secretName) ||
                            !(self.mechanism in [''OAUTHBEARER'', ''AWS_MSK_IAM''])'
                        - fieldPath: .oauth2
                          message: 'is required with OAUTHBEARER: write its tokenURL
                            and secretName'
                          rule: '!has(self.mechanism) || has(self.oauth2) || self.mechanism
                            != ''OAUTHBEARER'''
                        - fieldPath: .oauth2
                          message: 'has no effect with this mechanism: remove it,
                            or write mechanism: OAUTHBEARER'
                          rule: '!has(self.mechanism) || !has(self.oauth2) || self.mechanism
                            == ''OAUTHBEARER'''
                        - fieldPath: .extensions
                          message: 'has no effect with this mechanism: remove it,
                            or write mechanism: OAUTHBEARER'
                          rule: '!has(self.mechanism) || !has(self.extensions) ||
                            self.mechanism == ''OAUTHBEARER'''
                      schemaRegistry:
                        description: |-
                          SchemaRegistry makes the meter decode Avro, Protobuf and JSON Schema messages in the
                          Confluent wire format. They are passed on unchanged. Without it, every message must
                          be JSON. See docs/reference/schema-registry.md.
                        properties:
                          caSecretName:
                            description: |-
                              CASecretName names a Secret whose key "ca.crt" holds the CA certificates to trust.
                              Without it, the public CAs are trusted.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            type: string
                          decodeKeys:
                            description: |-
                              DecodeKeys says whether message keys are in the wire format too. If it is false, they
                              compare as they are. It is required with a messageKey fallback, because a binary key
                              can look like the wire format, and has no effect without one.
                            type: boolean
                          secretName:
                            description: |-
                              SecretName names a Secret with the keys "username" and "password", for HTTP Basic
                              authentication. On Confluent Cloud, these are the registry's API key and secret.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            type: string
                          url:
                            description: |-
                              URL is the registry's http:// or https:// address. It may have a path, but no user,
                              password or query.
                            maxLength: 2048
                            type: string
                            x-kubernetes-validations:
                            - message: write one http:// or https:// address with
                                no user, password, space, query or fragment; credentials
                                go in secretName
                              rule: self.matches('^https?://[^/?#@ :,][^/?#@ ,]*(/[^?#,
                                ]*)?$') && isURL(self)
                        required:
                        - url
                        type: object
                        x-kubernetes-validations:
                        - fieldPath: .caSecretName
                          message: 'has no effect with an http:// address: remove
                            it, or write https://'
                          rule: '!has(self.caSecretName) || !has(self.url) || !self.url.startsWith(''http://'')'
                      sessionTimeout:
                        description: |-
                          SessionTimeout is how long an unresponsive replica keeps its partitions. It can be
                          from 1s to 30m, and must also be within the brokers' limits. Defaults to 45s.
                        maxLength: 28
                        type: string
                        x-kubernetes-validations:
                        - message: write a duration above zero in whole days, hours,
                            minutes and seconds, such as 90s, 12h, 30d or 1d12h
                          rule: self.matches('^([0-9]{1,5}d)?([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,8}s)?$')
                            && self.matches('[1-9]')
                      startFrom:
                        description: |-
                          StartFrom is where a new consumer group starts to read the input topic. It also
                          applies when a meter that has had no input topic gets one. Defaults to Earliest.
                        enum:
                        - Earliest
                        - Latest
                        type: string
                      tls:
                        description: |-
                          TLS encrypts the connections to the brokers. An empty object, {}, is enough to turn
                          it on. Without it, connections are plain text.
                        properties:
                          caSecretName:
                            description: |-
                              CASecretName names a Secret whose key "ca.crt" holds the CA certificates to trust.
                              Without it, the public CAs are trusted. The token endpoint of OAUTHBEARER may have a
                              certificate from either.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            type: string
                          certSecretName:
                            description: |-
                              CertSecretName names a Secret with the keys "tls.crt" and "tls.key", for brokers
                              that require a client certificate.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            type: string
                        type: object
                    required:
                    - brokers
                    - errorTopic
                    type: object
                    x-kubernetes-validations:
                    - fieldPath: .outputTopic
                      message: 'is also the inputTopic: write another topic'
                      rule: '!has(self.outputTopic) || !has(self.inputTopic) || self.outputTopic
                        != self.inputTopic'
                    - fieldPath: .errorTopic
                      message: 'is also the inputTopic or the outputTopic: write another
                        topic'
                      rule: (!has(self.inputTopic) || self.errorTopic != self.inputTopic)
                        && (!has(self.outputTopic) || self.errorTopic != self.outputTopic)
                    - fieldPath: .inputTopic
                      message: 'is one of the engine''s internal topics: write another
                        topic'
                      rule: '!has(self.consumerGroup) || !has(self.inputTopic) ||
                        (self.inputTopic != self.consumerGroup + ''.changelog'' &&
                        self.inputTopic != self.consumerGroup + ''.repartition'')'
                    - fieldPath: .outputTopic
                      message: 'is one of the engine''s internal topics: write another
                        topic'
                      rule: '!has(self.consumerGroup) || !has(self.outputTopic) ||
                        (self.outputTopic != self.consumerGroup + ''.changelog'' &&
                        self.outputTopic != self.consumerGroup + ''.repartition'')'
                    - fieldPath: .errorTopic
                      message: 'is one of the engine''s internal topics: write another
                        topic'
                      rule: '!has(self.consumerGroup) || (self.errorTopic != self.consumerGroup
                        + ''.changelog'' && self.errorTopic != self.consumerGroup
                        + ''.repartition'')'
                    - fieldPath: .internalTopics.partitions
                      message: 'has no effect with partitionedByKey, which uses the
                        input topic''s partitions: remove it, or write partitionedByKey:
                        false'
                      rule: '!has(self.partitionedByKey) || !self.partitionedByKey
                        || !has(self.internalTopics) || !has(self.internalTopics.partitions)'
                    - fieldPath: .sessionTimeout
                      message: 'is out of range: write a duration from 1s to 30m'
                      rule: '!has(self.sessionTimeout) || !self.sessionTimeout.matches(''^([0-9]{1,5}d)?([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,8}s)?$'')
                        || (!self.sessionTimeout.matches(''[1-9]0*d'') && duration(''0s''
                        + self.sessionTimeout.substring(self.sessionTimeout.indexOf(''d'')
                        + 1)) <= duration(''30m''))'
                    - fieldPath: .internalTopics.partitions
                      message: 'cannot change, because it decides which partition
                        stores each key: undo the change, or wait until the lag is
                        zero and start with empty state by setting another consumerGroup,
                        startFrom: Latest and the next stateEpoch'
                      rule: '(has(self.consumerGroup) ? self.consumerGroup : ''*'')
                        != (has(oldSelf.consumerGroup) ? oldSelf.consumerGroup : ''*'')
                        || (has(self.internalTopics) && has(self.internalTopics.partitions)
                        ? self.internalTopics.partitions : 12) == (has(oldSelf.internalTopics)
                        && has(oldSelf.internalTopics.partitions) ? oldSelf.internalTopics.partitions
                        : 12)'
                    - fieldPath: .partitionedByKey
                      message: 'cannot change, because it decides which partition
                        stores each key: undo the change, or wait until the lag is
                        zero and start with empty state by setting another consumerGroup,
                        startFrom: Latest and the next stateEpoch'
                      rule: '(has(self.consumerGroup) ? self.consumerGroup : ''*'')
                        != (has(oldSelf.consumerGroup) ? oldSelf.consumerGroup : ''*'')
                        || (has(self.partitionedByKey) && self.partitionedByKey) ==
                        (has(oldSelf.partitionedByKey) && oldSelf.partitionedByKey)'
                    - fieldPath: .tls
                      message: 'is required with AWS_MSK_IAM: write tls: {}'
                      rule: '!has(self.sasl) || !has(self.sasl.mechanism) || self.sasl.mechanism
                        != ''AWS_MSK_IAM'' || has(self.tls)'
                    - fieldPath: .startFrom
                      message: 'has no effect without inputTopic: remove it'
                      rule: has(self.inputTopic) || !has(self.startFrom)
                    - fieldPath: .schemaRegistry
                      message: 'has no effect without inputTopic: remove it'
                      rule: has(self.inputTopic) || !has(self.schemaRegistry)
                    - fieldPath: .importKeys
                      message: 'cannot be combined with partitionedByKey, under which
                        a key''s partition is not known: remove one of them'
                      rule: '!self.?importKeys.orValue(false) || !self.?partitionedByKey.orValue(false)'
                    - fieldPath: .importKeys
                      message: 'can be set only in the edit that adds kafka to an
                        HTTP meter: remove it'
                      rule: '!self.?importKeys.orValue(false) || oldSelf.?importKeys.orValue(false)'
                  meter:
                    description: |-
                      Meter runs your own containers in the pod, with the engine as their sidecar. The
                      engine is ready before they start, and stops after they have exited. With "kafka",
                      they run in every replica's pod, and "http" is required.
                    properties:
                      containers:
                        description: |-
                          Containers are your containers, as in a Pod. They reach the engine through the
                          environment variables DEDUP_URL and DEDUP_TOKEN, which the operator sets. The ports
                          that they declare are added to the Service. Port 8080 is reserved for the engine.
                        items:
                          properties:
                            args:
                              items:
                                type: string
                              type: array
                              x-kubernetes-list-type: atomic
                            command:
                              items:
                                type: string
                              type: array
                              x-kubernetes-list-type: atomic
                            env:
                              items:
                                properties:
                                  name:
                                    type: string
                                  value:
                                    type: string
                                  valueFrom:
                                    properties:
                                      configMapKeyRef:
                                        properties:
                                          key:
                                            type: string
                                          name:
                                            default: ""
                                            type: string
                                          optional:
                                            type: boolean
                                        required:
                                        - key
                                        type: object
                                        x-kubernetes-map-type: atomic
                                      fieldRef:
                                        properties:
                                          apiVersion:
                                            type: string
                                          fieldPath:
                                            type: string
                                        required:
                                        - fieldPath
                                        type: object
                                        x-kubernetes-map-type: atomic
                                      fileKeyRef:
                                        properties:
                                          key:
                                            type: string
                                          optional:
                                            default: false
                                            type: boolean
                                          path:
                                            type: string
                                          volumeName:
                                            type: string
                                        required:
                                        - key
                                        - path
                                        - volumeName
                                        type: object
                                        x-kubernetes-map-type: atomic
                                      resourceFieldRef:
                                        properties:
                                          containerName:
                                            type: string
                                          divisor:
                                            anyOf:
                                            - type: integer
                                            - type: string
                                            pattern: ^[-+]?([0-9]{1,30}([.][0-9]{0,30})?|[.][0-9]{1,30})([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                                            x-kubernetes-int-or-string: true
                                          resource:
                                            type: string
                                        required:
                                        - resource
                                        type: object
                                        x-kubernetes-map-type: atomic
                                      secretKeyRef:
                                        properties:
                                          key:
                                            type: string
                                          name:
                                            default: ""
                                            type: string
                                          optional:
                                            type: boolean
                                        required:
                                        - key
                                        type: object
                                        x-kubernetes-map-type: atomic
                                    type: object
                                required:
                                - name
                                type: object
                              type: array
                              x-kubernetes-list-map-keys:
                              - name
                              x-kubernetes-list-type: map
                            envFrom:
                              items:
                                properties:
                                  configMapRef:
                                    properties:
                                      name:
                                        default: ""
                                        type: string
                                      optional:
                                        type: boolean
                                    type: object
                                    x-kubernetes-map-type: atomic
                                  prefix:
                                    type: string
                                  secretRef:
                                    properties:
                                      name:
                                        default: ""
                                        type: string
                                      optional:
                                        type: boolean
                                    type: object
                                    x-kubernetes-map-type: atomic
                                type: object
                              type: array
                              x-kubernetes-list-type: atomic
                            image:
                              type: string
                            imagePullPolicy:
                              type: string
                            lifecycle:
                              properties:
                                postStart:
                                  properties:
                                    exec:
                                      properties:
                                        command:
                                          items:
                                            type: string
                                          type: array
                                          x-kubernetes-list-type: atomic
                                      type: object
                                    httpGet:
                                      properties:
                                        host:
                                          type: string
                                        httpHeaders:
                                          items:
                                            properties:
                                              name:
                                                type: string
                                              value:
                                                type: string
                                            required:
                                            - name
                                            - value
                                            type: object
                                          type: array
                                          x-kubernetes-list-type: atomic
                                        path:
                                          type: string
                                        port:
                                          anyOf:
                                          - type: integer
                                          - type: string
                                          x-kubernetes-int-or-string: true
                                        protocol:
                                          type: string
                                        scheme:
                                          type: string
                                      required:
                                      - port
                                      type: object
                                    sleep:
                                      properties:
                                        seconds:
                                          format: int64
                                          type: integer
                                      required:
                                      - seconds
                                      type: object
                                    tcpSocket:
                                      properties:
                                        host:
                                          type: string
                                        port:
                                          anyOf:
                                          - type: integer
                                          - type: string
                                          x-kubernetes-int-or-string: true
                                      required:
                                      - port
                                      type: object
                                  type: object
                                preStop:
                                  properties:
                                    exec:
                                      properties:
                                        command:
                                          items:
                                            type: string
                                          type: array
                                          x-kubernetes-list-type: atomic
                                      type: object
                                    httpGet:
                                      properties:
                                        host:
                                          type: string
                                        httpHeaders:
                                          items:
                                            properties:
                                              name:
                                                type: string
                                              value:
                                                type: string
                                            required:
                                            - name
                                            - value
                                            type: object
                                          type: array
                                          x-kubernetes-list-type: atomic
                                        path:
                                          type: string
                                        port:
                                          anyOf:
                                          - type: integer
                                          - type: string
                                          x-kubernetes-int-or-string: true
                                        protocol:
                                          type: string
                                        scheme:
                                          type: string
                                      required:
                                      - port
                                      type: object
                                    sleep:
                                      properties:
                                        seconds:
                                          format: int64
                                          type: integer
                                      required:
                                      - seconds
                                      type: object
                                    tcpSocket:
                                      properties:
                                        host:
                                          type: string
                                        port:
                                          anyOf:
                                          - type: integer
                                          - type: string
                                          x-kubernetes-int-or-string: true
                                      required:
                                      - port
                                      type: object
                                  type: object
                                stopSignal:
                                  type: string
                              type: object
                            livenessProbe:
                              properties:
                                exec:
                                  properties:
                                    command:
                                      items:
                                        type: string
                                      type: array
                                      x-kubernetes-list-type: atomic
                                  type: object
                                failureThreshold:
                                  format: int32
                                  type: integer
                                grpc:
                                  properties:
                                    mode:
                                      type: string
                                    port:
                                      format: int32
                                      type: integer
                                    service:
                                      default: ""
                                      type: string
                                  required:
                                  - port
                                  type: object
                                httpGet:
                                  properties:
                                    host:
                                      type: string
                                    httpHeaders:
                                      items:
                                        properties:
                                          name:
                                            type: string
                                          value:
                                            type: string
                                        required:
                                        - name
                                        - value
                                        type: object
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    path:
                                      type: string
                                    port:
                                      anyOf:
                                      - type: integer
                                      - type: string
                                      x-kubernetes-int-or-string: true
                                    protocol:
                                      type: string
                                    scheme:
                                      type: string
                                  required:
                                  - port
                                  type: object
                                initialDelaySeconds:
                                  format: int32
                                  type: integer
                                periodSeconds:
                                  format: int32
                                  type: integer
                                successThreshold:
                                  format: int32
                                  type: integer
                                tcpSocket:
                                  properties:
                                    host:
                                      type: string
                                    port:
                                      anyOf:
                                      - type: integer
                                      - type: string
                                      x-kubernetes-int-or-string: true
                                  required:
                                  - port
                                  type: object
                                terminationGracePeriodSeconds:
                                  format: int64
                                  type: integer
                                timeoutSeconds:
                                  format: int32
                                  type: integer
                              type: object
                            name:
                              type: string
                            ports:
                              items:
                                properties:
                                  containerPort:
                                    format: int32
                                    type: integer
                                  hostIP:
                                    type: string
                                  hostPort:
                                    format: int32
                                    type: integer
                                  name:
                                    type: string
                                  protocol:
                                    default: TCP
                                    type: string
                                required:
                                - containerPort
                                type: object
                              type: array
                              x-kubernetes-list-map-keys:
                              - containerPort
                              - protocol
                              x-kubernetes-list-type: map
                            readinessProbe:
                              properties:
                                exec:
                                  properties:
                                    command:
                                      items:
                                        type: string
                                      type: array
                                      x-kubernetes-list-type: atomic
                                  type: object
                                failureThreshold:
                                  format: int32
                                  type: integer
                                grpc:
                                  properties:
                                    mode:
                                      type: string
                                    port:
                                      format: int32
                                      type: integer
                                    service:
                                      default: ""
                                      type: string
                                  required:
                                  - port
                                  type: object
                                httpGet:
                                  properties:
                                    host:
                                      type: string
                                    httpHeaders:
                                      items:
                                        properties:
                                          name:
                                            type: string
                                          value:
                                            type: string
                                        required:
                                        - name
                                        - value
                                        type: object
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    path:
                                      type: string
                                    port:
                                      anyOf:
                                      - type: integer
                                      - type: string
                                      x-kubernetes-int-or-string: true
                                    protocol:
                                      type: string
                                    scheme:
                                      type: string
                                  required:
                                  - port
                                  type: object
                                initialDelaySeconds:
                                  format: int32
                                  type: integer
                                periodSeconds:
                                  format: int32
                                  type: integer
                                successThreshold:
                                  format: int32
                                  type: integer
                                tcpSocket:
                                  properties:
                                    host:
                                      type: string
                                    port:
                                      anyOf:
                                      - type: integer
                                      - type: string
                                      x-kubernetes-int-or-string: true
                                  required:
                                  - port
                                  type: object
                                terminationGracePeriodSeconds:
                                  format: int64
                                  type: integer
                                timeoutSeconds:
                                  format: int32
                                  type: integer
                              type: object
                            resizePolicy:
                              items:
                                properties:
                                  resourceName:
                                    type: string
                                  restartPolicy:
                                    type: string
                                required:
                                - resourceName
                                - restartPolicy
                                type: object
                              type: array
                              x-kubernetes-list-type: atomic
                            resources:
                              properties:
                                claims:
                                  items:
                                    properties:
                                      name:
                                        type: string
                                      request:
                                        type: string
                                    required:
                                    - name
                                    type: object
                                  type: array
                                  x-kubernetes-list-map-keys:
                                  - name
                                  x-kubernetes-list-type: map
                                limits:
                                  additionalProperties:
                                    anyOf:
                                    - type: integer
                                    - type: string
                                    pattern: ^[-+]?([0-9]{1,30}([.][0-9]{0,30})?|[.][0-9]{1,30})([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                                    x-kubernetes-int-or-string: true
                                  type: object
                                requests:
                                  additionalProperties:
                                    anyOf:
                                    - type: integer
                                    - type: string
                                    pattern: ^[-+]?([0-9]{1,30}([.][0-9]{0,30})?|[.][0-9]{1,30})([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                                    x-kubernetes-int-or-string: true
                                  type: object
                              type: object
                            restartPolicy:
                              type: string
                            restartPolicyRules:
                              items:
                                properties:
                                  action:
                                    type: string
                                  exitCodes:
                                    properties:
                                      operator:
                                        type: string
                                      values:
                                        items:
                                          format: int32
                                          type: integer
                                        type: array
                                        x-kubernetes-list-type: set
                                    required:
                                    - operator
                                    type: object
                                required:
                                - action
                                type: object
                              type: array
                              x-kubernetes-list-type: atomic
                            securityContext:
                              properties:
                                allowPrivilegeEscalation:
                                  type: boolean
                                appArmorProfile:
                                  properties:
                                    localhostProfile:
                                      type: string
                                    type:
                                      type: string
                                  required:
                                  - type
                                  type: object
                                capabilities:
                                  properties:
                                    add:
                                      items:
                                        type: string
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    drop:
                                      items:
                                        type: string
                                      type: array
                                      x-kubernetes-list-type: atomic
                                  type: object
                                privileged:
                                  type: boolean
                                procMount:
                                  type: string
                                readOnlyRootFilesystem:
                                  type: boolean
                                runAsGroup:
                                  format: int64
                                  type: integer
                                runAsNonRoot:
                                  type: boolean
                                runAsUser:
                                  format: int64
                                  type: integer
                                seLinuxOptions:
                                  properties:
                                    level:
                                      type: string
                                    role:
                                      type: string
                                    type:
                                      type: string
                                    user:
                                      type: string
                                  type: object
                                seccompProfile:
                                  properties:
                                    localhostProfile:
                                      type: string
                                    type:
                                      type: string
                                  required:
                                  - type
                                  type: object
                                windowsOptions:
                                  properties:
                                    gmsaCredentialSpec:
                                      type: string
                                    gmsaCredentialSpecName:
                                      type: string
                                    hostProcess:
                                      type: boolean
                                    runAsUserName:
                                      type: string
                                  type: object
                              type: object
                            startupProbe:
                              properties:
                                exec:
                                  properties:
                                    command:
                                      items:
                                        type: string
                                      type: array
                                      x-kubernetes-list-type: atomic
                                  type: object
                                failureThreshold:
                                  format: int32
                                  type: integer
                                grpc:
                                  properties:
                                    mode:
                                      type: string
                                    port:
                                      format: int32
                                      type: integer
                                    service:
                                      default: ""
                                      type: string
                                  required:
                                  - port
                                  type: object
                                httpGet:
                                  properties:
                                    host:
                                      type: string
                                    httpHeaders:
                                      items:
                                        properties:
                                          name:
                                            type: string
                                          value:
                                            type: string
                                        required:
                                        - name
                                        - value
                                        type: object
                                      type: array
                                      x-kubernetes-list-type: atomic
                                    path:
                                      type: string
                                    port:
                                      anyOf:
                                      - type: integer
                                      - type: string
                                      x-kubernetes-int-or-string: true
                                    protocol:
                                      type: string
                                    scheme:
                                      type: string
                                  required:
                                  - port
                                  type: object
                                initialDelaySeconds:
                                  format: int32
                                  type: integer
                                periodSeconds:
                                  format: int32
                                  type: integer
                                successThreshold:
                                  format: int32
                                  type: integer
                                tcpSocket:
                                  properties:
                                    host:
                                      type: string
                                    port:
                                      anyOf:
                                      - type: integer
                                      - type: string
                                      x-kubernetes-int-or-string: true
                                  required:
                                  - port
                                  type: object
                                terminationGracePeriodSeconds:
                                  format: int64
                                  type: integer
                                timeoutSeconds:
                                  format: int32
                                  type: integer
                              type: object
                            stdin:
                              type: boolean
                            stdinOnce:
                              type: boolean
                            terminationMessagePath:
                              type: string
                            terminationMessagePolicy:
                              type: string
                            tty:
                              type: boolean
                            volumeDevices:
                              items:
                                properties:
                                  devicePath:
                                    type: string
                                  name:
                                    type: string
                                required:
                                - devicePath
                                - name
                                type: object
                              type: array
                              x-kubernetes-list-map-keys:
                              - devicePath
                              x-kubernetes-list-type: map
                            volumeMounts:
                              items:
                                properties:
                                  bindMountOptions:
                                    items:
                                      type: string
                                    type: array
                                    x-kubernetes-list-type: set
                                  mountPath:
                                    type: string
                                  mountPropagation:
                                    type: string
                                  name:
                                    type: string
                                  readOnly:
                                    type: boolean
                                  recursiveReadOnly:
                                    type: string
                                  subPath:
                                    type: string
                                  subPathExpr:
                                    type: string
                                required:
                                - mountPath
                                - name
                                type: object
                              type: array
                              x-kubernetes-list-map-keys:
                              - mountPath
                              x-kubernetes-list-type: map
                            workingDir:
                              type: string
                          required:
                          - name
                          type: object
                        maxItems: 16
                        minItems: 1
                        type: array
                        x-kubernetes-list-map-keys:
                        - name
                        x-kubernetes-list-type: map
                        x-kubernetes-validations:
                        - message: 'the name dedup and the prefix dedup- are reserved
                            for the engine: write another name'
                          rule: self.all(c, c.name != 'dedup' && !c.name.startsWith('dedup-'))
                        - message: 'each container needs an image: write image: NAME'
                          rule: self.all(c, has(c.image))
                      volumes:
                        description: Volumes are the volumes that your containers
                          can mount, as in a Pod.
                        items:
                          properties:
                            awsElasticBlockStore:
                              properties:
                                fsType:
                                  type: string
                                partition:
                                  format: int32
                                  type: integer
                                readOnly:
                                  type: boolean
                                volumeID:
                                  type: string
                              required:
                              - volumeID
                              type: object
                            azureDisk:
                              properties:
                                cachingMode:
                                  type: string
                                diskName:
                                  type: string
                                diskURI:
                                  type: string
                                fsType:
                                  default: ext4
                                  type: string
                                kind:
                                  type: string
                                readOnly:
                                  default: false
                                  type: boolean
                              required:
                              - diskName
                              - diskURI
                              type: object
                            azureFile:
                              properties:
                                readOnly:
                                  type: boolean
                                secretName:
                                  type: string
                                shareName:
                                  type: string
                              required:
                              - secretName
                              - shareName
                              type: object
                            cephfs:
                              properties:
                                monitors:
                                  items:
                                    type: string
                                  type: array
                                  x-kubernetes-list-type: atomic
                                path:
                                  type: string
                                readOnly:
                                  type: boolean
                                secretFile:
                                  type: string
                                secretRef:
                                  properties:
                                    name:
                                      default: ""
                                      type: string
                                  type: object
                                  x-kubernetes-map-type: atomic
                                user:
                                  type: string
                              required:
                              - monitors
                              type: object
                            cinder:
                              properties:
                                fsType:
                                  type: string
                                readOnly:
                                  type: boolean
                                secretRef:
                                  properties:
                                    name:
                                      default: ""
                                      type: string
                                  type: object
                                  x-kubernetes-map-type: atomic
                                volumeID:
                                  type: string
                              required:
                              - volumeID
                              type: object
                            configMap:
                              properties:
                                defaultMode:
                                  format: int32
                                  type: integer
                                defaultUser:
                                  format: int64
                                  type: integer
                                items:
                                  items:
                                    properties:
                                      key:
                                        type: string
                                      mode:
                                        format: int32
                                        type: integer
                                      path:
                                        type: string
                                      user:
                                        format: int64
                                        type: integer
                                    required:
                                    - key
                                    - path
                                    type: object
                                  type: array
                                  x-kubernetes-list-type: atomic
                                name:
                                  default: ""
                                  type: string
                                optional:
                                  type: boolean
                              type: object
                              x-kubernetes-map-type: atomic
                            csi:
                              properties:
                                driver:
                                  type: string
                                fsType:
                                  type: string
                                nodePublishSecretRef:
                                  properties:
                                    name:
                                      default: ""
                                      type: string
                                  type: object
                                  x-kubernetes-map-type: atomic
                                readOnly:
                                  type: boolean
                                volumeAttributes:
                                  additionalProperties:
                                    type: string
                                  type: object
                              required:
                              - driver
                              type: object
                            downwardAPI:
                              properties:
                                defaultMode:
                                  format: int32
                                  type: integer
                                defaultUser:
                                  format: int64
                                  type: integer
                                items:
                                  items:
                                    properties:
                                      fieldRef:
                                        properties:
                                          apiVersion:
                                            type: string
                                          fieldPath:
                                            type: string
                                        required:
                                        - fieldPath
                                        type: object
                                        x-kubernetes-map-type: atomic
                                      mode:
                                        format: int32
                                        type: integer
                                      path:
                                        type: string
                                      resourceFieldRef:
                                        properties:
                                          containerName:
                                            type: string
                                          divisor:
                                            anyOf:
                                            - type: integer
                                            - type: string
                                            pattern: ^[-+]?([0-9]{1,30}([.][0-9]{0,30})?|[.][0-9]{1,30})([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                                            x-kubernetes-int-or-string: true
                                          resource:
                                            type: string
                                        required:
                                        - resource
                                        type: object
                                        x-kubernetes-map-type: atomic
                                      user:
                                        format: int64
                                        type: integer
                                    required:
                                    - path
                                    type: object
                                  type: array
                                  x-kubernetes-list-type: atomic
                              type: object
                            emptyDir:
                              properties:
                                medium:
                                  type: string
                                mode:
                                  format: int32
                                  type: integer
                                sizeLimit:
                                  anyOf:
                                  - type: integer
                                  - type: string
                                  pattern: ^[-+]?([0-9]{1,30}([.][0-9]{0,30})?|[.][0-9]{1,30})([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                                  x-kubernetes-int-or-string: true
                              type: object
                            ephemeral:
                              properties:
                                volumeClaimTemplate:
                                  properties:
                                    metadata:
                                      type: object
                                    spec:
                                      properties:
                                        accessModes:
                                          items:
                                            type: string
                                          type: array
                                          x-kubernetes-list-type: atomic
                                        dataSource:
                                          properties:
                                            apiGroup:
                                              type: string
                                            kind:
                                              type: string
                                            name:
                                              type: string
                                          required:
                                          - kind
                                          - name
                                          type: object
                                          x-kubernetes-map-type: atomic
                                        dataSourceRef:
                                          properties:
                                            apiGroup:
                                              type: string
                                            kind:
                                              type: string
                                            name:
                                              type: string
                                            namespace:
                                              type: string
                                          required:
                                          - kind
                                          - name
                                          type: object
                                        resources:
                                          properties:
                                            limits:
                                              additionalProperties:
                                                anyOf:
                                                - type: integer
                                                - type: string
                                                pattern: ^[-+]?([0-9]{1,30}([.][0-9]{0,30})?|[.][0-9]{1,30})([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                                                x-kubernetes-int-or-string: true
                                              type: object
                                            requests:
                                              additionalProperties:
                                                anyOf:
                                                - type: integer
                                                - type: string
                                                pattern: ^[-+]?([0-9]{1,30}([.][0-9]{0,30})?|[.][0-9]{1,30})([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                                                x-kubernetes-int-or-string: true
                                              type: object
                                          type: object
                                        selector:
                                          properties:
                                            matchExpressions:
                                              items:
                                                properties:
                                                  key:
                                                    type: string
                                                  operator:
                                                    type: string
                                                  values:
                                                    items:
                                                      type: string
                                                    type: array
                                                    x-kubernetes-list-type: atomic
                                                required:
                                                - key
                                                - operator
                                                type: object
                                              type: array
                                              x-kubernetes-list-type: atomic
                                            matchLabels:
                                              additionalProperties:
                                                type: string
                                              type: object
                                          type: object
                                          x-kubernetes-map-type: atomic
                                        storageClassName:
                                          type: string
                                        volumeAttributesClassName:
                                          type: string
                                        volumeMode:
                                          type: string
                                        volumeName:
                                          type: string
                                      type: object
                                  required:
                                  - spec
                                  type: object
                              type: object
                            fc:
                              properties:
                                fsType:
                                  type: string
                                lun:
                                  format: int32
                                  type: integer
                                readOnly:
                                  type: boolean
                                targetWWNs:
                                  items:
                                    type: string
                                  type: array
                                  x-kubernetes-list-type: atomic
                                wwids:
                                  items:
                                    type: string
                                  type: array
                                  x-kubernetes-list-type: atomic
                              type: object
                            flexVolume:
                              properties:
                                driver:
                                  type: string
                                fsType:
                                  type: string
                                options:
                                  additionalProperties:
                                    type: string
                                  type: object
                                readOnly:
                                  type: boolean
                                secretRef:
                                  properties:
                                    name:
                                      default: ""
                                      type: string
                                  type: object
                                  x-kubernetes-map-type: atomic
                              required:
                              - driver
                              type: object
                            flocker:
                              properties:
                                datasetName:
                                  type: string
                                datasetUUID:
                                  type: string
                              type: object
                            gcePersistentDisk:
                              properties:
                                fsType:
                                  type: string
                                partition:
                                  format: int32
                                  type: integer
                                pdName:
                                  type: string
                                readOnly:
                                  type: boolean
                              required:
                              - pdName
                              type: object
                            gitRepo:
                              properties:
                                directory:
                                  type: string
                                repository:
                                  type: string
                                revision:
                                  type: string
                              required:
                              - repository
                              type: object
                            glusterfs:
                              properties:
                                endpoints:
                                  type: string
                                path:
                                  type: string
                                readOnly:
                                  type: boolean
                              required:
                              - endpoints
                              - path
                              type: object
                            hostPath:
                              properties:
                                path:
                                  type: string
                                type:
                                  type: string
                              required:
                              - path
                              type: object
                            image:
                              properties:
                                pullPolicy:
                                  type: string
                                reference:
                                  type: string
                              type: object
                            iscsi:
                              properties:
                                chapAuthDiscovery:
                                  type: boolean
                                chapAuthSession:
                                  type: boolean
                                fsType:
                                  type: string
                                initiatorName:
                                  type: string
                                iqn:
                                  type: string
                                iscsiInterface:
                                  default: default
                                  type: string
                                lun:
                                  format: int32
                                  type: integer
                                portals:
                                  items:
                                    type: string
                                  type: array
                                  x-kubernetes-list-type: atomic
                                readOnly:
                                  type: boolean
                                secretRef:
                                  properties:
                                    name:
                                      default: ""
                                      type: string
                                  type: object
                                  x-kubernetes-map-type: atomic
                                targetPortal:
                                  type: string
                              required:
                              - iqn
                              - lun
                              - targetPortal
                              type: object
                            name:
                              type: string
                            nfs:
                              properties:
                                path:
                                  type: string
                                readOnly:
                                  type: boolean
                                server:
                                  type: string
                              required:
                              - path
                              - server
                              type: object
                            persistentVolumeClaim:
                              properties:
                                claimName:
                                  type: string
                                readOnly:
                                  type: boolean
                              required:
                              - claimName
                              type: object
                            photonPersistentDisk:
                              properties:
                                fsType:
                                  type: string
                                pdID:
                                  type: string
                              required:
                              - pdID
                              type: object
                            portworxVolume:
                              properties:
                                fsType:
                                  type: string
                                readOnly:
                                  type: boolean
                                volumeID:
                                  type: string
                              required:
                              - volumeID
                              type: object
                            projected:
                              properties:
                                defaultMode:
                                  format: int32
                                  type: integer
                                defaultUser:
                                  format: int64
                                  type: integer
                                sources:
                                  items:
                                    properties:
                                      clusterTrustBundle:
                                        properties:
                                          labelSelector:
                                            properties:
                                              matchExpressions:
                                                items:
                                                  properties:
                                                    key:
                                                      type: string
                                                    operator:
                                                      type: string
                                                    values:
                                                      items:
                                                        type: string
                                                      type: array
                                                      x-kubernetes-list-type: atomic
                                                  required:
                                                  - key
                                                  - operator
                                                  type: object
                                                type: array
                                                x-kubernetes-list-type: atomic
                                              matchLabels:
                                                additionalProperties:
                                                  type: string
                                                type: object
                                            type: object
                                            x-kubernetes-map-type: atomic
                                          name:
                                            type: string
                                          optional:
                                            type: boolean
                                          path:
                                            type: string
                                          signerName:
                                            type: string
                                          user:
                                            format: int64
                                            type: integer
                                        required:
                                        - path
                                        type: object
                                      configMap:
                                        properties:
                                          items:
                                            items:
                                              properties:
                                                key:
                                                  type: string
                                                mode:
                                                  format: int32
                                                  type: integer
                                                path:
                                                  type: string
                                                user:
                                                  format: int64
                                                  type: integer
                                              required:
                                              - key
                                              - path
                                              type: object
                                            type: array
                                            x-kubernetes-list-type: atomic
                                          name:
                                            default: ""
                                            type: string
                                          optional:
                                            type: boolean
                                        type: object
                                        x-kubernetes-map-type: atomic
                                      downwardAPI:
                                        properties:
                                          items:
                                            items:
                                              properties:
                                                fieldRef:
                                                  properties:
                                                    apiVersion:
                                                      type: string
                                                    fieldPath:
                                                      type: string
                                                  required:
                                                  - fieldPath
                                                  type: object
                                                  x-kubernetes-map-type: atomic
                                                mode:
                                                  format: int32
                                                  type: integer
                                                path:
                                                  type: string
                                                resourceFieldRef:
                                                  properties:
                                                    containerName:
                                                      type: string
                                                    divisor:
                                                      anyOf:
                                                      - type: integer
                                                      - type: string
                                                      pattern: ^[-+]?([0-9]{1,30}([.][0-9]{0,30})?|[.][0-9]{1,30})([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                                                      x-kubernetes-int-or-string: true
                                                    resource:
                                                      type: string
                                                  required:
                                                  - resource
                                                  type: object
                                                  x-kubernetes-map-type: atomic
                                                user:
                                                  format: int64
                                                  type: integer
                                              required:
                                              - path
                                              type: object
                                            type: array
                                            x-kubernetes-list-type: atomic
                                        type: object
                                      podCertificate:
                                        properties:
                                          certificateChainPath:
                                            type: string
                                          credentialBundlePath:
                                            type: string
                                          keyPath:
                                            type: string
                                          keyType:
                                            type: string
                                          maxExpirationSeconds:
                                            format: int32
                                            type: integer
                                          signerName:
                                            type: string
                                          user:
                                            format: int64
                                            type: integer
                                          userAnnotations:
                                            additionalProperties:
                                              type: string
                                            type: object
                                        required:
                                        - keyType
                                        - signerName
                                        type: object
                                      secret:
                                        properties:
                                          items:
                                            items:
                                              properties:
                                                key:
                                                  type: string
                                                mode:
                                                  format: int32
                                                  type: integer
                                                path:
                                                  type: string
                                                user:
                                                  format: int64
                                                  type: integer
                                              required:
                                              - key
                                              - path
                                              type: object
                                            type: array
                                            x-kubernetes-list-type: atomic
                                          name:
                                            default: ""
                                            type: string
                                          optional:
                                            type: boolean
                                        type: object
                                        x-kubernetes-map-type: atomic
                                      serviceAccountToken:
                                        properties:
                                          audience:
                                            type: string
                                          expirationSeconds:
                                            format: int64
                                            type: integer
                                          path:
                                            type: string
                                          user:
                                            format: int64
                                            type: integer
                                        required:
                                        - path
                                        type: object
                                    type: object
                                  type: array
                                  x-kubernetes-list-type: atomic
                              type: object
                            quobyte:
                              properties:
                                group:
                                  type: string
                                readOnly:
                                  type: boolean
                                registry:
                                  type: string
                                tenant:
                                  type: string
                                user:
                                  type: string
                                volume:
                                  type: string
                              required:
                              - registry
                              - volume
                              type: object
                            rbd:
                              properties:
                                fsType:
                                  type: string
                                image:
                                  type: string
                                keyring:
                                  default: /etc/ceph/keyring
                                  type: string
                                monitors:
                                  items:
                                    type: string
                                  type: array
                                  x-kubernetes-list-type: atomic
                                pool:
                                  default: rbd
                                  type: string
                                readOnly:
                                  type: boolean
                                secretRef:
                                  properties:
                                    name:
                                      default: ""
                                      type: string
                                  type: object
                                  x-kubernetes-map-type: atomic
                                user:
                                  default: admin
                                  type: string
                              required:
                              - image
                              - monitors
                              type: object
                            scaleIO:
                              properties:
                                fsType:
                                  default: xfs
                                  type: string
                                gateway:
                                  type: string
                                protectionDomain:
                                  type: string
                                readOnly:
                                  type: boolean
                                secretRef:
                                  properties:
                                    name:
                                      default: ""
                                      type: string
                                  type: object
                                  x-kubernetes-map-type: atomic
                                sslEnabled:
                                  type: boolean
                                storageMode:
                                  default: ThinProvisioned
                                  type: string
                                storagePool:
                                  type: string
                                system:
                                  type: string
                                volumeName:
                                  type: string
                              required:
                              - gateway
                              - secretRef
                              - system
                              type: object
                            secret:
                              properties:
                                defaultMode:
                                  format: int32
                                  type: integer
                                defaultUser:
                                  format: int64
                                  type: integer
                                items:
                                  items:
                                    properties:
                                      key:
                                        type: string
                                      mode:
                                        format: int32
                                        type: integer
                                      path:
                                        type: string
                                      user:
                                        format: int64
                                        type: integer
                                    required:
                                    - key
                                    - path
                                    type: object
                                  type: array
                                  x-kubernetes-list-type: atomic
                                optional:
                                  type: boolean
                                secretName:
                                  type: string
                              type: object
                            storageos:
                              properties:
                                fsType:
                                  type: string
                                readOnly:
                                  type: boolean
                                secretRef:
                                  properties:
                                    name:
                                      default: ""
                                      type: string
                                  type: object
                                  x-kubernetes-map-type: atomic
                                volumeName:
                                  type: string
                                volumeNamespace:
                                  type: string
                              type: object
                            vsphereVolume:
                              properties:
                                fsType:
                                  type: string
                                storagePolicyID:
                                  type: string
                                storagePolicyName:
                                  type: string
                                volumePath:
                                  type: string
                              required:
                              - volumePath
                              type: object
                          required:
                          - name
                          type: object
                        maxItems: 64
                        type: array
                        x-kubernetes-list-map-keys:
                        - name
                        x-kubernetes-list-type: map
                        x-kubernetes-validations:
                        - message: 'the name state and the prefix dedup- are reserved
                            for the engine: write another name'
                          rule: self.all(v, v.name != 'state' && !v.name.startsWith('dedup-'))
                    required:
                    - containers
                    type: object
                  replicas:
                    default: 1
                    description: |-
                      Replicas is the number of pods. More than 1 requires "kafka". Setting it to 0 pauses
                      the meter, as spec.suspend does.
                    format: int32
                    maximum: 256
                    minimum: 0
                    type: integer
                  service:
                    description: |-
                      Service prepares the meter's Service for traffic from outside the cluster. With it,
                      the Service no longer serves /metrics, which stays on each pod's port 8080. An empty
                      object, {}, is enough for an Ingress or a Gateway. Adding or removing it restarts the
                      pods. With "kafka", "http" is required.
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        description: |-
                          Annotations are added to the Service, such as those that configure a cloud's load
                          balancer. They override those in commonMetadata.
                        maxProperties: 64
                        type: object
                        x-kubernetes-validations:
                        - message: 'the prefix dedup.metering.dev/ is reserved for
                            the operator: write another key'
                          rule: self.all(k, !k.startsWith('dedup.metering.dev/'))
                      externalTrafficPolicy:
                        description: |-
                          ExternalTrafficPolicy says which nodes take traffic from outside the cluster: all of
                          them (Cluster), or those that run one of the meter's pods (Local). Defaults to Cluster.
                        enum:
                        - Cluster
                        - Local
                        type: string
                      loadBalancerClass:
                        description: |-
                          LoadBalancerClass selects the controller that provides the load balancer. Kubernetes
                          cannot change the class of an existing load balancer, so change the "type" to
                          ClusterIP first. Defaults to the cluster's own.
                        maxLength: 317
                        pattern: ^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                        type: string
                      loadBalancerSourceRanges:
                        description: |-
                          LoadBalancerSourceRanges are the client addresses that the load balancer admits, in
                          CIDR notation. Defaults to all addresses.
                        items:
                          maxLength: 49
                          type: string
                        maxItems: 256
                        type: array
                        x-kubernetes-list-type: atomic
                        x-kubernetes-validations:
                        - message: write each range in CIDR notation, such as 192.0.2.0/24
                          rule: self.all(r, isCIDR(r))
                      nodePort:
                        description: NodePort is the API's port on each node. Defaults
                          to a free one.
                        format: int32
                        maximum: 65535
                        minimum: 1
                        type: integer
                      type:
                        description: |-
                          Type is the Service's type. NodePort and LoadBalancer also expose the ports that the
                          containers in streaming.meter declare. Defaults to ClusterIP.
                        enum:
                        - ClusterIP
                        - NodePort
                        - LoadBalancer
                        type: string
                    type: object
                    x-kubernetes-map-type: atomic
                    x-kubernetes-validations:
                    - fieldPath: .loadBalancerSourceRanges
                      message: 'has no effect without a load balancer: remove it,
                        or write type: LoadBalancer'
                      rule: '!has(self.loadBalancerSourceRanges) || size(self.loadBalancerSourceRanges)
                        == 0 || self.?type.orValue(''ClusterIP'') == ''LoadBalancer'''
                    - fieldPath: .loadBalancerClass
                      message: 'has no effect without a load balancer: remove it,
                        or write type: LoadBalancer'
                      rule: '!has(self.loadBalancerClass) || self.?type.orValue(''ClusterIP'')
                        == ''LoadBalancer'''
                    - fieldPath: .externalTrafficPolicy
                      message: 'has no effect with ClusterIP: remove it, or write
                        type: LoadBalancer or NodePort'
                      rule: '!has(self.externalTrafficPolicy) || self.?type.orValue(''ClusterIP'')
                        != ''ClusterIP'''
                    - fieldPath: .nodePort
                      message: 'has no effect with ClusterIP: remove it, or write
                        type: LoadBalancer or NodePort'
                      rule: '!has(self.nodePort) || self.?type.orValue(''ClusterIP'')
                        != ''ClusterIP'''
                  storage:
                    description: |-
                      Storage configures the volume that holds the remembered keys. Each pod has its own
                      PersistentVolumeClaim.
                    properties:
                      backup:
                        description: |-
                          Backup makes an HTTP meter upload a snapshot of its state to a bucket, at intervals.
                          A meter that has no state does not start while that folder holds snapshots,
                          unless you accept the loss of their keys by raising stateEpoch.
                        properties:
                          interval:
                            description: Interval is the time from one snapshot to
                              the next. Defaults to 1h.
                            maxLength: 28
                            type: string
                            x-kubernetes-validations:
                            - message: write a duration above zero in whole days,
                                hours, minutes and seconds, such as 90s, 12h, 30d
                                or 1d12h
                              rule: self.matches('^([0-9]{1,5}d)?([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,8}s)?$')
                                && self.matches('[1-9]')
                          retention:
                            description: |-
                              Retention is the age at which a snapshot is deleted. The latest one is never deleted.
                              Defaults to 14d.
                            maxLength: 28
                            type: string
                            x-kubernetes-validations:
                            - message: write a duration above zero in whole days,
                                hours, minutes and seconds, such as 90s, 12h, 30d
                                or 1d12h
                              rule: self.matches('^([0-9]{1,5}d)?([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,8}s)?$')
                                && self.matches('[1-9]')
                          url:
                            description: |-
                              URL is the folder for the snapshots, such as s3://backups/api-calls. Give each meter
                              its own. The credentials come from pod.envFrom or pod.serviceAccountName.
                            maxLength: 900
                            type: string
                            x-kubernetes-validations:
                            - message: write s3://, gs:// or azblob:// and then BUCKET/PATH
                                with no wildcard, such as s3://backups/api-calls;
                                a ? may only start options, such as ?region=eu-central-1
                              rule: self.matches('^(s3|gs|azblob)://[-_.a-zA-Z0-9]+(/[^?/*[]+)+/?([?][a-zA-Z0-9_]+=.*)?$')
                        required:
                        - url
                        type: object
                      claimName:
                        description: |-
                          ClaimName adopts the PersistentVolumeClaim of another HTTP meter, such as
                          state-OLD-0 after a rename. The meter waits until no other Deduplicator uses that
                          claim, and is StateLost if the claim holds no state. The other storage settings
                          then apply to it. Keep this field for as long as the meter exists. It is not
                          allowed with "kafka". Defaults to a claim that the operator creates, state-NAME-0.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                      restore:
                        description: |-
                          Restore loads a snapshot as the meter's state. A restore is identified by its "url",
                          or its claimName and "path", and by its restoreID. It is carried out only once.
                          Remove this field afterwards.
                        properties:
                          claimName:
                            description: |-
                              ClaimName is the PersistentVolumeClaim that holds the snapshot, if there is no "url".
                              The pod mounts it for as long as it is set.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            type: string
                          holdSenders:
                            description: |-
                              HoldSenders makes the meter answer records and lookups with 503 for as long as it is
                              set, so that an admin can first load the keys that are newer than the snapshot.
                              Backups wait too.
                            type: boolean
                          path:
                            description: Path is the snapshot's path on that claim.
                              The file may be compressed with gzip.
                            maxLength: 1024
                            minLength: 1
                            type: string
                            x-kubernetes-validations:
                            - message: 'is a URL: write a path on the claim, or write
                                url in place of claimName and path'
                              rule: '!self.contains(''://'')'
                            - message: 'is not the URL of an object: write s3://,
                                gs:// or azblob:// and then BUCKET/KEY; a ? may only
                                start options, such as ?region=eu-central-1'
                              rule: '!self.contains(''://'') || self.matches(''^(s3|gs|azblob)://[-_.a-zA-Z0-9]+/[^?]*[^?/]([?][a-zA-Z0-9_]+=.*)?$'')'
                          replace:
                            description: |-
                              Replace allows the snapshot to replace existing state. The old state is kept on the
                              volume under another name.
                            type: boolean
                          restoreID:
                            description: RestoreID is any text. Change it to restore
                              from the same URL or path again.
                            maxLength: 128
                            minLength: 1
                            type: string
                          undelivered:
                            description: |-
                              Undelivered says what to do with the records that were waiting for delivery when the
                              snapshot was taken, and may have been delivered since. Hold pauses all delivery
                              until you choose Send, which delivers them, or Drop, which discards them. Defaults
                              to Hold.
                            enum:
                            - Hold
                            - Send
                            - Drop
                            type: string
                          url:
                            description: |-
                              URL names a snapshot in a bucket, or a backup folder for its latest snapshot. The
                              credentials come from pod.envFrom or pod.serviceAccountName.
                            maxLength: 900
                            type: string
                            x-kubernetes-validations:
                            - message: write s3://, gs:// or azblob:// and then BUCKET/PATH
                                with no wildcard, such as s3://backups/api-calls;
                                a ? may only start options, such as ?region=eu-central-1
                              rule: self.matches('^(s3|gs|azblob)://[-_.a-zA-Z0-9]+(/[^?/*[]+)+/?([?][a-zA-Z0-9_]+=.*)?$')
                        type: object
                        x-kubernetes-validations:
                        - fieldPath: .url
                          message: 'cannot be combined with claimName or path: name
                            the snapshot in one way'
                          rule: '!has(self.url) || (!has(self.claimName) && !has(self.path))'
                        - fieldPath: .claimName
                          message: 'is required without url: write the name of the
                            PersistentVolumeClaim that holds the snapshot'
                          rule: has(self.url) || has(self.claimName)
                        - fieldPath: .path
                          message: 'is required without url: write the snapshot''s
                            path on the claim'
                          rule: has(self.url) || has(self.path)
                      size:
                        anyOf:
                        - type: integer
                        - type: string
                        description: |-
                          Size is the capacity of each claim, up to 1Ei. It can grow if the storage class
                          allows volume expansion, and cannot shrink. Defaults to 10Gi.
                        pattern: ^[-+]?([0-9]{1,30}([.][0-9]{0,30})?|[.][0-9]{1,30})([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: write a size above zero and up to 1Ei, with no
                            exponent, such as 10Gi
                          rule: 'type(self) == int ? self > 0 && self <= 1152921504606846976
                            : self.matches(''^[+.0-9]{1,24}([KMGTPE]i|[numkMGTPE])?$'')
                            && isQuantity(self) && quantity(self).isGreaterThan(quantity(''0''))
                            && !quantity(self).isGreaterThan(quantity(''1Ei''))'
                      storageClassName:
                        description: |-
                          StorageClassName is the storage class of each claim. It cannot change once a claim
                          has one. Defaults to the cluster's default class.
                        maxLength: 253
                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)?$
                        type: string
                      whenDeleted:
                        description: |-
                          WhenDeleted says what happens to the claims and the generated token Secret when the
                          Deduplicator is deleted. Retain keeps them, and Delete deletes them. Defaults to
                          Retain.
                        enum:
                        - Retain
                        - Delete
                        type: string
                    type: object
                type: object
                x-kubernetes-validations:
                - fieldPath: .replicas
                  message: 'an HTTP meter is one pod, because a second pod would not
                    share its keys: write 1, or add kafka'
                  rule: has(self.kafka) || self.replicas <= 1
                - fieldPath: .kafka.inputTopic
                  message: 'is required unless the meter accepts records over HTTP:
                    write the name of a topic that exists, or http: {}'
                  rule: '!has(self.kafka) || has(self.kafka.inputTopic) || (has(self.http)
                    && self.http.?acceptRecords.orValue(true))'
                - fieldPath: .kafka.outputTopic
                  message: 'is required unless the meter delivers records over HTTP:
                    write the name of a topic that exists, or http.output'
                  rule: '!has(self.kafka) || has(self.kafka.outputTopic) || (has(self.http)
                    && has(self.http.output))'
                - fieldPath: .http.acceptRecords
                  message: 'has no effect without kafka, because HTTP is then the
                    only input: remove it'
                  rule: has(self.kafka) || !has(self.http) || !has(self.http.acceptRecords)
                - fieldPath: .http.errorRetention
                  message: 'has no effect with kafka, where duplicate and invalid
                    records go to errorTopic: remove it, and set that topic''s retention.ms'
                  rule: '!has(self.kafka) || !has(self.http) || !has(self.http.errorRetention)'
                - fieldPath: .kafka.partitionedByKey
                  message: 'would let a retried HTTP request be billed twice on Kafka:
                    remove it, or write streaming.http.acceptRecords: false'
                  rule: '!has(self.kafka) || !has(self.http) || !self.http.?acceptRecords.orValue(true)
                    || !self.kafka.?partitionedByKey.orValue(false)'
                - fieldPath: .kafka.inputTopic
                  message: 'is one of the engine''s internal topics: write another
                    topic'
                  rule: '!has(self.kafka) || !has(self.http) || !has(self.kafka.inputTopic)
                    || !(self.kafka.inputTopic.matches(''^dedup[.][^.]+[.][^.]+[.](outbox|state)$'')
                    || (has(self.kafka.consumerGroup) && (self.kafka.inputTopic ==
                    self.kafka.consumerGroup + ''.outbox'' || self.kafka.inputTopic
                    == self.kafka.consumerGroup + ''.state'')))'
                - fieldPath: .kafka.outputTopic
                  message: 'is one of the engine''s internal topics: write another
                    topic'
                  rule: '!has(self.kafka) || !has(self.http) || !has(self.kafka.outputTopic)
                    || !(self.kafka.outputTopic.matches(''^dedup[.][^.]+[.][^.]+[.](outbox|state)$'')
                    || (has(self.kafka.consumerGroup) && (self.kafka.outputTopic ==
                    self.kafka.consumerGroup + ''.outbox'' || self.kafka.outputTopic
                    == self.kafka.consumerGroup + ''.state'')))'
                - fieldPath: .kafka.errorTopic
                  message: 'is one of the engine''s internal topics: write another
                    topic'
                  rule: '!has(self.kafka) || !has(self.http) || !has(self.kafka.errorTopic)
                    || !(self.kafka.errorTopic.matches(''^dedup[.][^.]+[.][^.]+[.](outbox|state)$'')
                    || (has(self.kafka.consumerGroup) && (self.kafka.errorTopic ==
                    self.kafka.consumerGroup + ''.outbox'' || self.kafka.errorTopic
                    == self.kafka.consumerGroup + ''.state'')))'
                - fieldPath: .service
                  message: 'needs http beside kafka, because the meter has no HTTP
                    API to expose: write http: {}, or remove it'
                  rule: '!has(self.kafka) || !has(self.service) || has(self.http)'
                - fieldPath: .meter
                  message: 'needs http beside kafka, because the containers would
                    have no HTTP API to call: write http: {}, or run them as a separate
                    workload'
                  rule: '!has(self.kafka) || !has(self.meter) || has(self.http)'
                - fieldPath: .storage.restore
                  message: 'cannot be combined with kafka, because the state is rebuilt
                    from the changelog topic: remove it'
                  rule: '!has(self.kafka) || !has(self.storage) || !has(self.storage.restore)'
                - fieldPath: .storage.backup
                  message: 'cannot be combined with kafka, because the state is rebuilt
                    from the changelog topic: remove it'
                  rule: '!has(self.kafka) || !has(self.storage) || !has(self.storage.backup)'
                - fieldPath: .storage.claimName
                  message: 'cannot be combined with kafka, because the state is in
                    the consumer group''s topics: remove it, and keep the state with
                    kafka.consumerGroup'
                  rule: '!has(self.kafka) || !has(self.storage) || !has(self.storage.claimName)'
                - fieldPath: .kafka.importKeys
                  message: 'reads the claim state-NAME-0, not the one in storage.claimName:
                    first remove claimName and restore a snapshot, then add kafka'
                  rule: '!has(self.kafka) || !self.kafka.?importKeys.orValue(false)
                    || !has(oldSelf.storage) || !has(oldSelf.storage.claimName)'
              suspend:
                description: |-
                  Suspend pauses the meter. A streaming meter stops its pods and keeps its state. A
                  batch meter finishes the run in progress and starts no other.
                type: boolean
            type: object
            x-kubernetes-validations:
            - fieldPath: .strategy
              message: 'RollingDuration uses the system clock, so it cannot be combined
                with EventTime: write strategy: FixedCalendarWindow, or referenceTime:
                ProcessingTime'
              rule: self.referenceTime != 'EventTime' || self.strategy == 'FixedCalendarWindow'
            - fieldPath: .eventTime
              message: 'is required with EventTime: write eventTime: {field: time,
                format: ISO8601}'
              rule: self.referenceTime != 'EventTime' || has(self.eventTime)
            - fieldPath: .eventTime
              message: 'has no effect with ProcessingTime: remove it, or write referenceTime:
                EventTime'
              rule: self.referenceTime == 'EventTime' || !has(self.eventTime)
            - fieldPath: .calendar
              message: 'is required with FixedCalendarWindow: write calendar: {unit:
                Day}'
              rule: self.strategy != 'FixedCalendarWindow' || has(self.calendar)
            - fieldPath: .calendar
              message: 'has no effect with RollingDuration: remove it, or write strategy:
                FixedCalendarWindow'
              rule: self.strategy == 'FixedCalendarWindow' || !has(self.calendar)
            - fieldPath: .rolling
              message: 'has no effect with FixedCalendarWindow: remove it, or write
                strategy: RollingDuration'
              rule: self.strategy == 'RollingDuration' || !has(self.rolling)
            - fieldPath: .streaming
              message: 'has no effect in Batch mode: remove it, or write mode: Streaming'
              rule: self.mode == 'Streaming' || !has(self.streaming)
            - fieldPath: .batch
              message: 'has no effect in Streaming mode: remove it, or write mode:
                Batch'
              rule: self.mode == 'Batch' || !has(self.batch)
            - fieldPath: .batch
              message: 'is required in a cluster in Batch mode: write batch with claimName,
                input and output'
              rule: self.mode != 'Batch' || has(self.batch)
            - fieldPath: .input.recordsIn
              message: 'has no effect unless the meter accepts records over HTTP,
                because each Kafka message is one record: remove it'
              rule: '!has(self.input) || !has(self.input.recordsIn) || !has(self.streaming)
                || !has(self.streaming.kafka) || (has(self.streaming.http) && self.streaming.http.?acceptRecords.orValue(true))'
            - fieldPath: .match.onMissingField
              message: 'Accept would let a retried HTTP request be billed twice on
                Kafka: remove it, or write streaming.http.acceptRecords: false'
              rule: '!has(self.streaming) || !has(self.streaming.kafka) || !has(self.streaming.http)
                || !self.streaming.http.?acceptRecords.orValue(true) || !has(self.match)
                || !has(self.match.onMissingField) || self.match.onMissingField !=
                ''Accept'''
            - fieldPath: .onDuplicate
              message: 'Pass would let a retried HTTP request be billed twice on Kafka:
                remove it, or write streaming.http.acceptRecords: false'
              rule: '!has(self.streaming) || !has(self.streaming.kafka) || !has(self.streaming.http)
                || !self.streaming.http.?acceptRecords.orValue(true) || !has(self.onDuplicate)
                || self.onDuplicate != ''Pass'''
            - fieldPath: .strategy
              message: 'a calendar window by processing time would let a retried HTTP
                request be billed twice on Kafka: use RollingDuration or EventTime,
                or write streaming.http.acceptRecords: false'
              rule: '!has(self.streaming) || !has(self.streaming.kafka) || !has(self.streaming.http)
                || !self.streaming.http.?acceptRecords.orValue(true) || self.strategy
                != ''FixedCalendarWindow'' || self.referenceTime == ''EventTime'''
            - fieldPath: .input.fallbacks
              message: 'names a field that the rule does not read: write one of match.fields
                (with type: SpecificFields), eventTime.field, ageLimit.field or batch.arrivalTimeField'
              rule: '!has(self.input) || !has(self.input.fallbacks) || self.input.fallbacks.all(f,
                (has(self.match) && has(self.match.fields) && f.field in self.match.fields)
                || (has(self.eventTime) && f.field == self.eventTime.field) || (has(self.ageLimit)
                && has(self.ageLimit.field) && f.field == self.ageLimit.field) ||
                (has(self.batch) && has(self.batch.arrivalTimeField) && f.field ==
                self.batch.arrivalTimeField))'
            - fieldPath: .streaming.kafka.schemaRegistry.decodeKeys
              message: 'is required with a messageKey fallback: write true if producers
                serialize keys with the registry, or false to compare keys as they
                are, such as text or binary integers'
              rule: '!has(self.streaming) || !has(self.streaming.kafka) || !has(self.streaming.kafka.schemaRegistry)
                || has(self.streaming.kafka.schemaRegistry.decodeKeys) || !has(self.input)
                || !has(self.input.fallbacks) || !self.input.fallbacks.exists(f, has(f.messageKey)
                && f.messageKey)'
            - fieldPath: .ageLimit.field
              message: 'is required without eventTime: write the name of the field
                that holds the timestamp'
              rule: '!has(self.ageLimit) || has(self.ageLimit.field) || has(self.eventTime)'
            - fieldPath: .ageLimit.format
              message: 'is required without eventTime: write ISO8601, epoch_s, epoch_ms,
                epoch_us, epoch_ns, or a pattern such as yyyy-MM-dd'
              rule: '!has(self.ageLimit) || has(self.ageLimit.format) || has(self.eventTime)'
            - fieldPath: .ledger
              message: 'needs streaming.http beside kafka, because it is read over
                HTTP: write http: {}, or http: {acceptRecords: false} to take records
                only from the input topic'
              rule: '!has(self.ledger) || !has(self.streaming) || !has(self.streaming.kafka)
                || has(self.streaming.http)'
            - fieldPath: .batch.ledger
              message: 'needs spec.ledger, which says what to count: write ledger:
                {groupBy: [subject], sum: [quantity]}, or remove it'
              rule: has(self.ledger) || !has(self.batch) || !has(self.batch.ledger)
            - fieldPath: .stateEpoch
              message: 'has no effect in Batch mode, whose state ends with the run:
                remove it, and change batch.runID to run again'
              rule: self.mode == 'Streaming' || self.stateEpoch == 0
            - fieldPath: .eventTime.retention
              message: 'is shorter than the calendar unit, so a key would be forgotten
                within its window: write at least 1h for Hour, 1d for Day, 7d for
                Week or 31d for Month'
              rule: '!has(self.calendar) || !has(self.eventTime) || !has(self.eventTime.retention)
                || !self.eventTime.retention.matches(''^([0-9]{1,5}d)?([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,8}s)?$'')
                || (self.eventTime.retention.contains(''d'') ? int(self.eventTime.retention.split(''d'')[0])
                * 24 : 0) + duration(''0s'' + self.eventTime.retention.substring(self.eventTime.retention.indexOf(''d'')
                + 1)).getHours() >= {''Hour'': 1, ''Day'': 24, ''Week'': 168, ''Month'':
                744}[self.calendar.unit]'
            - fieldPath: .eventTime.format
              message: 'has no hour, which Hour windows need: add HH, or write calendar.unit:
                Day'
              rule: '!has(self.eventTime) || self.?calendar.?unit.orValue("") != "Hour"
                || self.eventTime.format == "ISO8601" || self.eventTime.format.startsWith("epoch_")
                || self.eventTime.format.matches("^([^'']|''[^'']*'')*[Hh]")'
            - fieldPath: .stateEpoch
              message: 'must change together with match.type, match.fields or match.ignoreFields,
                because the stored keys will no longer be recognised and duplicates
                of earlier records will pass: raise it by one, or undo the change.
                An HTTP meter keeps recognising them if you also set previousRule'
              rule: 'self.mode != ''Streaming'' || self.stateEpoch != oldSelf.stateEpoch
                || ((has(self.match) && has(self.match.type) ? self.match.type : ''AllFields'')
                == (has(oldSelf.match) && has(oldSelf.match.type) ? oldSelf.match.type
                : ''AllFields'') && sets.equivalent(has(self.match) && has(self.match.fields)
                ? self.match.fields : [], has(oldSelf.match) && has(oldSelf.match.fields)
                ? oldSelf.match.fields : []) && sets.equivalent(has(self.match) &&
                has(self.match.ignoreFields) ? self.match.ignoreFields : [], has(oldSelf.match)
                && has(oldSelf.match.ignoreFields) ? oldSelf.match.ignoreFields :
                []))'
            - fieldPath: .stateEpoch
              message: 'must change together with match.normalize, because the stored
                keys will no longer be recognised and duplicates of earlier records
                will pass: raise it by one, or undo the change. An HTTP meter keeps
                recognising them if you also set previousRule'
              rule: 'self.mode != ''Streaming'' || self.stateEpoch != oldSelf.stateEpoch
                || sets.equivalent(has(self.match) && has(self.match.normalize) ?
                self.match.normalize : [], has(oldSelf.match) && has(oldSelf.match.normalize)
                ? oldSelf.match.normalize : [])'
            - fieldPath: .stateEpoch
              message: 'must change together with referenceTime or strategy, because
                the stored keys will no longer be recognised and duplicates of earlier
                records will pass: raise it by one, or undo the change. An HTTP meter
                keeps recognising them if you also set previousRule'
              rule: self.mode != 'Streaming' || self.stateEpoch != oldSelf.stateEpoch
                || (self.referenceTime == oldSelf.referenceTime && self.strategy ==
                oldSelf.strategy)
            - fieldPath: .stateEpoch
              message: 'must change together with calendar, because the stored keys
                will no longer be recognised and duplicates of earlier records will
                pass: raise it by one, or undo the change. An HTTP meter keeps recognising
                them if you also set previousRule'
              rule: 'self.mode != ''Streaming'' || self.stateEpoch != oldSelf.stateEpoch
                || !has(self.calendar) || !has(oldSelf.calendar) || (self.calendar.unit
                == oldSelf.calendar.unit && (has(self.calendar.timeZone) ? self.calendar.timeZone
                : ''UTC'') == (has(oldSelf.calendar.timeZone) ? oldSelf.calendar.timeZone
                : ''UTC'') && (has(self.calendar.weekStart) ? self.calendar.weekStart
                : ''Monday'') == (has(oldSelf.calendar.weekStart) ? oldSelf.calendar.weekStart
                : ''Monday''))'
            - fieldPath: .stateEpoch
              message: 'must change when streaming.kafka or its consumerGroup is added,
                removed or renamed, because the meter then starts with empty state
                and duplicates of earlier records will pass: raise it by one, or undo
                the change. To keep an HTTP meter''s keys, add kafka with importKeys:
                true'
              rule: 'self.stateEpoch != oldSelf.stateEpoch || ((has(self.streaming)
                && has(self.streaming.kafka)) ? ((has(oldSelf.streaming) && has(oldSelf.streaming.kafka))
                ? (has(self.streaming.kafka.consumerGroup) ? self.streaming.kafka.consumerGroup
                : ''*'') == (has(oldSelf.streaming.kafka.consumerGroup) ? oldSelf.streaming.kafka.consumerGroup
                : ''*'') || (self.streaming.kafka.?importKeys.orValue(false) && oldSelf.streaming.kafka.?importKeys.orValue(false))
                : self.streaming.kafka.?importKeys.orValue(false)) : !(has(oldSelf.streaming)
                && has(oldSelf.streaming.kafka)) || oldSelf.streaming.kafka.?importKeys.orValue(false))'
            - fieldPath: .streaming.kafka.importKeys
              message: 'imports the keys of one stateEpoch only: remove it, or undo
                the change of stateEpoch'
              rule: self.stateEpoch == oldSelf.stateEpoch || !has(self.streaming)
                || !has(self.streaming.kafka) || !self.streaming.kafka.?importKeys.orValue(false)
            - fieldPath: .previousRule
              message: 'is only for an HTTP meter, not for Batch mode or Kafka: remove
                it'
              rule: '!has(self.previousRule) || (self.mode == ''Streaming'' && !(has(self.streaming)
                && has(self.streaming.kafka)))'
            - fieldPath: .previousRule.stateEpoch
              message: 'equals spec.stateEpoch: write the earlier epoch here, and
                raise spec.stateEpoch by one'
              rule: '!has(self.previousRule) || self.previousRule.stateEpoch != self.stateEpoch'
            - fieldPath: .previousRule
              message: 'cannot look up the keys that a Kafka meter has stored: remove
                it'
              rule: '!has(self.previousRule) || !(has(oldSelf.streaming) && has(oldSelf.streaming.kafka))
                || oldSelf.streaming.kafka.?importKeys.orValue(false)'
            - fieldPath: .previousRule.stateEpoch
              message: 'is not the epoch that the meter has now: copy stateEpoch and
                the rule from the spec before this edit, or remove previousRule'
              rule: '!has(self.previousRule) || self.stateEpoch <= oldSelf.stateEpoch
                || self.previousRule.stateEpoch == oldSelf.stateEpoch || (has(oldSelf.previousRule)
                && oldSelf.previousRule.stateEpoch == self.stateEpoch)'
            - fieldPath: .previousRule
              message: 'describes keys that are already stored, so it cannot be edited:
                undo the change, or remove it and then add it again'
              rule: '!has(self.previousRule) || !has(oldSelf.previousRule) || self.stateEpoch
                != oldSelf.stateEpoch || self.previousRule.stateEpoch != oldSelf.previousRule.stateEpoch
                || self.previousRule == oldSelf.previousRule'
            - fieldPath: .previousRule.match
              message: 'differs from the rule that the meter has now: copy match from
                the spec before this edit'
              rule: '!has(self.previousRule) || self.previousRule.stateEpoch != oldSelf.stateEpoch
                || (sets.equivalent(has(self.previousRule.match) && has(self.previousRule.match.fields)
                ? self.previousRule.match.fields : [], has(oldSelf.match) && has(oldSelf.match.fields)
                ? oldSelf.match.fields : []) && sets.equivalent(has(self.previousRule.match)
                && has(self.previousRule.match.ignoreFields) ? self.previousRule.match.ignoreFields
                : [], has(oldSelf.match) && has(oldSelf.match.ignoreFields) ? oldSelf.match.ignoreFields
                : []) && sets.equivalent(has(self.previousRule.match) && has(self.previousRule.match.normalize)
                ? self.previousRule.match.normalize : [], has(oldSelf.match) && has(oldSelf.match.normalize)
                ? oldSelf.match.normalize : []) && (self.previousRule.?match.?onMissingField.orValue(''Error'')
                == ''Compare'') == (oldSelf.?match.?onMissingField.orValue(''Error'')
                == ''Compare''))'
            - fieldPath: .previousRule.calendar
              message: 'differs from the rule that the meter has now: copy strategy
                and calendar from the spec before this edit'
              rule: '!has(self.previousRule) || self.previousRule.stateEpoch != oldSelf.stateEpoch
                || (has(self.previousRule.calendar) ? has(oldSelf.calendar) && self.previousRule.calendar.unit
                == oldSelf.calendar.unit && (has(self.previousRule.calendar.timeZone)
                ? self.previousRule.calendar.timeZone : ''UTC'') == (has(oldSelf.calendar.timeZone)
                ? oldSelf.calendar.timeZone : ''UTC'') && (has(self.previousRule.calendar.weekStart)
                ? self.previousRule.calendar.weekStart : ''Monday'') == (has(oldSelf.calendar.weekStart)
                ? oldSelf.calendar.weekStart : ''Monday'') : !has(oldSelf.calendar))'
            - fieldPath: .previousRule.eventTime
              message: 'differs from the rule that the meter has now: copy referenceTime
                and eventTime from the spec before this edit'
              rule: '!has(self.previousRule) || self.previousRule.stateEpoch != oldSelf.stateEpoch
                || (has(self.previousRule.eventTime) ? has(oldSelf.eventTime) && self.previousRule.eventTime.field
                == oldSelf.eventTime.field && self.previousRule.eventTime.format ==
                oldSelf.eventTime.format && has(oldSelf.calendar) && (has(self.previousRule.eventTime.timeZone)
                ? self.previousRule.eventTime.timeZone : (has(oldSelf.calendar.timeZone)
                ? oldSelf.calendar.timeZone : ''UTC'')) == (has(oldSelf.eventTime.timeZone)
                ? oldSelf.eventTime.timeZone : (has(oldSelf.calendar.timeZone) ? oldSelf.calendar.timeZone
                : ''UTC'')) : !has(oldSelf.eventTime))'
            - fieldPath: .previousRule.input
              message: 'differs from the rule that the meter has now: copy input.fallbacks
                from the spec before this edit'
              rule: '!has(self.previousRule) || self.previousRule.stateEpoch != oldSelf.stateEpoch
                || (self.previousRule.?input.?fallbacks.orValue([]).size() == oldSelf.?input.?fallbacks.orValue([]).size()
                && [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15].all(i, i
                >= oldSelf.?input.?fallbacks.orValue([]).size() || (self.previousRule.input.fallbacks[i].field
                == oldSelf.input.fallbacks[i].field && (has(self.previousRule.input.fallbacks[i].from)
                ? self.previousRule.input.fallbacks[i].from : ''*'') == (has(oldSelf.input.fallbacks[i].from)
                ? oldSelf.input.fallbacks[i].from : ''*'') && (has(self.previousRule.input.fallbacks[i].header)
                ? self.previousRule.input.fallbacks[i].header : ''*'') == (has(oldSelf.input.fallbacks[i].header)
                ? oldSelf.input.fallbacks[i].header : ''*''))))'
          status:
            default:
              observedGeneration: -1
            description: Status is what the operator last observed.
            properties:
              backup:
                description: |-
                  Backup is present once a meter with storage.backup has uploaded a snapshot. It is
                  updated about once a minute.
                properties:
                  lastSuccessTime:
                    description: LastSuccessTime is when the latest snapshot that
                      the meter has uploaded was taken.
                    format: date-time
                    type: string
                required:
                - lastSuccessTime
                type: object
              conditions:
                description: |-
                  Conditions are the meter's conditions. Ready is always present. Reconciling and
                  Stalled are present only while they are true. See docs/reference/status.md for each
                  reason and its fix.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              counts:
                description: |-
                  Counts are a streaming meter's totals of records. They are updated about once a
                  minute. The last ones stay while the operator cannot read those of the whole meter,
                  as during a restart or a rebalance.
                properties:
                  accepted:
                    description: Accepted is the number of first arrivals.
                    format: int64
                    type: integer
                  conflicts:
                    description: |-
                      Conflicts is the number of duplicates that differ from their first arrival in
                      match.conflictFields. It is absent without that setting.
                    format: int64
                    type: integer
                  duplicates:
                    description: Duplicates is the number of duplicates, including
                      conflicts.
                    format: int64
                    type: integer
                  invalid:
                    description: |-
                      Invalid is the number of records that could not be deduplicated, such as malformed
                      ones and those outside the ageLimit.
                    format: int64
                    type: integer
                  lastUpdateTime:
                    description: LastUpdateTime is when the operator last saw a count
                      change.
                    format: date-time
                    type: string
                  records:
                    description: Records is the sum of "accepted", "duplicates" and
                      "invalid".
                    format: int64
                    type: integer
                  scope:
                    description: |-
                      Scope says which records are counted. Lifetime is all that the meter's state has
                      decided, as "dedup stats" shows them. RunningPods is for a Kafka meter without
                      streaming.http, which stores no counts: it is what the running pods have decided
                      since each of them started, so the counts fall when a pod stops.
                    enum:
                    - Lifetime
                    - RunningPods
                    type: string
                  undelivered:
                    description: |-
                      Undelivered is the number of DELIVERY_REFUSED and DELIVERY_UNKNOWN entries that have
                      not been replayed or dismissed. It is absent for a Kafka meter without
                      streaming.http.
                    format: int64
                    type: integer
                  waiting:
                    description: |-
                      Waiting is the number of accepted records in the outbox. It is absent for a Kafka
                      meter without streaming.http.
                    format: int64
                    type: integer
                required:
                - accepted
                - duplicates
                - invalid
                - lastUpdateTime
                - records
                - scope
                type: object
              engine:
                description: Engine is the engine that the meter runs, and the progress
                  of its upgrade.
                properties:
                  defaultPullPolicy:
                    description: |-
                      DefaultPullPolicy is the operator's pull policy, as the meter last took it.
                      spec.pod.imagePullPolicy overrides it.
                    type: string
                  image:
                    description: Image is the engine's image in the meter's pod template,
                      or in its latest run.
                    type: string
                  message:
                    description: Message says what the upgrade waits for.
                    type: string
                  pendingImage:
                    description: PendingImage is the image that the meter waits to
                      change to.
                    type: string
                  upgrade:
                    description: |-
                      Upgrade is the phase of a change of image. It is absent once the meter is ready on the
                      new image. See docs/reference/status.md for each phase.
                    enum:
                    - Preflight
                    - PreflightFailed
                    - Queued
                    - Halted
                    - Restarting
                    - Failed
                    type: string
                type: object
              kafka:
                description: |-
                  Kafka reports a Kafka meter's lag, summed over the replicas that the operator can
                  reach. It is updated about once a minute, and is absent while no replica can be
                  reached.
                properties:
                  catchUpMessages:
                    description: |-
                      CatchUpMessages is the number of changelog offsets that the replicas must read to
                      rebuild their state, before they can process all partitions again.
                    format: int64
                    type: integer
                  lagMessages:
                    description: LagMessages is the number of offsets that have not
                      been deduplicated yet.
                    format: int64
                    type: integer
                  lagSeconds:
                    description: LagSeconds is how long the oldest of those messages
                      has been waiting.
                    format: int64
                    type: integer
                  partitions:
                    description: Partitions is the number of partitions that those
                      replicas own.
                    format: int64
                    type: integer
                required:
                - catchUpMessages
                - lagMessages
                - lagSeconds
                - partitions
                type: object
              observedGeneration:
                description: ObservedGeneration is the generation that the conditions
                  describe.
                format: int64
                type: integer
              previousKeysExpire:
                description: |-
                  PreviousKeysExpire is the time by which all the keys of spec.previousRule have expired,
                  so that the field can be removed. It also covers the keys of a rule that was reverted.
                  It is absent if the meter looks up only the current rule's keys.
                format: date-time
                type: string
              replicas:
                description: Replicas is the number of pods that a streaming meter
                  has.
                format: int32
                type: integer
              restore:
                description: Restore is present if the meter's state comes from a
                  snapshot.
                properties:
                  completionTime:
                    description: CompletionTime is when the snapshot was restored.
                    format: date-time
                    type: string
                  snapshotTime:
                    description: |-
                      SnapshotTime is when the snapshot was taken. The restore brought back the keys that
                      were accepted up to then. It is absent if the snapshot does not record its time.
                    format: date-time
                    type: string
                required:
                - completionTime
                type: object
              runs:
                description: |-
                  Runs are a batch meter's last ten runs, newest first, plus any older run that the
                  spec still asks for. A run that is listed as finished does not start again.
                items:
                  description: Run is one pass over a batch meter's files.
                  properties:
                    accepted:
                      description: Accepted is the number of first arrivals.
                      format: int64
                      type: integer
                    completionTime:
                      description: CompletionTime is when the run ended, or was found
                        to be missed.
                      format: date-time
                      type: string
                    conflicts:
                      description: |-
                        Conflicts is the number of those duplicates that differ from their first arrival in
                        match.conflictFields. It is absent without that setting.
                      format: int64
                      type: integer
                    duplicates:
                      description: Duplicates is the number of duplicates.
                      format: int64
                      type: integer
                    invalid:
                      description: |-
                        Invalid is the number of records that could not be deduplicated, such as malformed
                        ones.
                      format: int64
                      type: integer
                    message:
                      description: Message says why the run failed, or why it had
                        nothing to do.
                      type: string
                    name:
                      description: Name is the name of the run's Job. It is derived
                        from the run's settings.
                      type: string
                    phase:
                      description: |-
                        Phase is the state of the run. Missed means that a scheduled time passed without a
                        run.
                      enum:
                      - Running
                      - Succeeded
                      - Failed
                      - Missed
                      type: string
                    records:
                      description: |-
                        Records is the number of records read: the sum of "accepted", "duplicates" and
                        "invalid". All four counts are absent until the run has read all of its input.
                      format: int64
                      type: integer
                    rerun:
                      description: Rerun is true if the run was requested in spec.batch.rerun.
                      type: boolean
                    runID:
                      description: RunID is the spec.batch.runID that the run was
                        started with.
                      type: string
                    scheduledTime:
                      description: |-
                        ScheduledTime is the scheduled time that the run is for, in the form that
                        spec.batch.rerun accepts.
                      type: string
                    startTime:
                      description: StartTime is when the run was started.
                      format: date-time
                      type: string
                    warnings:
                      description: |-
                        Warnings are the run's first warnings about its input and settings. The pod's log
                        has up to 100 of each kind.
                      items:
                        type: string
                      maxItems: 8
                      type: array
                      x-kubernetes-list-type: atomic
                  required:
                  - name
                  - phase
                  type: object
                maxItems: 64
                type: array
                x-kubernetes-list-type: atomic
              schedule:
                description: |-
                  Schedule records the schedule in effect, so that the operator can detect missed
                  runs.
                properties:
                  cron:
                    description: Cron is the schedule's cron expression.
                    type: string
                  lastTime:
                    description: LastTime is the latest scheduled time for which a
                      run was started.
                    format: date-time
                    type: string
                  since:
                    description: Since is when the schedule took effect.
                    format: date-time
                    type: string
                  timeZone:
                    description: TimeZone is the schedule's time zone.
                    type: string
                required:
                - cron
                - since
                - timeZone
                type: object
              selector:
                description: Selector is the label selector of those pods, for use
                  by an autoscaler.
                type: string
              tokens:
                description: |-
                  Tokens lists the tokens of a meter that has http.namedTokensSecretName. It is updated
                  about once a minute. A removed token is listed for as long as a pod still accepts it.
                items:
                  description: TokenStatus says whether a token can be used yet, and
                    whether it is still in use.
                  properties:
                    lastUsedTime:
                      description: |-
                        LastUsedTime is when a request last presented the token, rounded down to the minute.
                        It is absent if the operator has seen no use.
                      format: date-time
                      type: string
                    name:
                      description: Name is the token's key in its Secret, such as
                        "send.checkout" or "adminToken".
                      type: string
                    state:
                      description: |-
                        State is Active once every pod accepts a token of this name, and Pending until then
                        or while a pod cannot be asked. Revoking means that the token is no longer valid in
                        the Secret, but that a pod may still accept it.
                      enum:
                      - Pending
                      - Active
                      - Revoking
                      type: string
                  required:
                  - name
                  - state
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              window:
                description: |-
                  Window is a short description of the rule's window, such as "30d" or
                  "Day Europe/Berlin". It is "whole run" for a batch that ignores rolling.duration.
                type: string
            type: object
        type: object
        x-kubernetes-validations:
        - message: 'metadata.name is also used to name a Service and pods: write at
            most 52 lower-case letters, digits and hyphens, starting with a letter'
          rule: self.metadata.name.matches('^[a-z]([-a-z0-9]{0,50}[a-z0-9])?$')
    served: true
    storage: true
    subresources:
      scale:
        labelSelectorPath: .status.selector
        specReplicasPath: .spec.streaming.replicas
        statusReplicasPath: .status.replicas
      status: {}
