{{/* Generated from config/ by "make generate". DO NOT EDIT. */}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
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
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Deduplicator removes one meter's duplicate usage records before
          they are billed.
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
              DeduplicatorSpec is a rule and the way to run it. Left empty, it is a
              streaming meter that compares all fields over a rolling 30 days.
            properties:
              batch:
                description: Batch holds the settings of Batch mode.
                properties:
                  arrivalTimeField:
                    description: |-
                      ArrivalTimeField holds the time at which each record was received, in ISO
                      8601. The run then replays that timeline, expiry included.
                    maxLength: 256
                    type: string
                    x-kubernetes-validations:
                    - message: write a name such as id, a path such as data.id, or
                        a JSON Pointer such as /items/0/id, in which ~ is ~0 and /
                        is ~1
                      rule: self.matches('^(/([^~]|~[01])*|[^./][^.]*([.][^.]+)*)$')
                  claimName:
                    description: ClaimName names the PersistentVolumeClaim that relative
                      paths refer to.
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                  errors:
                    description: Errors is the file for the records that are not accepted,
                      as JSON lines.
                    maxLength: 1024
                    minLength: 1
                    type: string
                    x-kubernetes-validations:
                    - message: 'is a URL: write a path on the claim'
                      rule: '!self.contains(''://'')'
                  input:
                    description: |-
                      Input lists paths or globs, read in this order, a glob in name order. One
                      that matches nothing fails the run.
                    items:
                      description: Path is a file's path. A name that ends in .gz
                        is written with gzip.
                      maxLength: 1024
                      minLength: 1
                      type: string
                      x-kubernetes-validations:
                      - message: 'is a URL: write a path on the claim'
                        rule: '!self.contains(''://'')'
                    maxItems: 256
                    minItems: 1
                    type: array
                    x-kubernetes-list-type: atomic
                  maxInvalidPercent:
                    description: |-
                      MaxInvalidPercent fails the run when a larger share of its records is
                      invalid. By default it fails only when all are.
                    format: int32
                    maximum: 100
                    minimum: 0
                    type: integer
                  output:
                    description: Output is the file for the accepted records, in the
                      input's format.
                    maxLength: 1024
                    minLength: 1
                    type: string
                    x-kubernetes-validations:
                    - message: 'is a URL: write a path on the claim'
                      rule: '!self.contains(''://'')'
                  runID:
                    description: RunID is any text. Change it to run again.
                    maxLength: 128
                    minLength: 1
                    type: string
                required:
                - claimName
                - input
                - output
                type: object
                x-kubernetes-validations:
                - fieldPath: .errors
                  message: 'is also the output: write another path'
                  rule: '!has(self.errors) || self.errors != self.output'
                - fieldPath: .output
                  message: 'is also an input: write another path'
                  rule: '!(self.output in self.input)'
                - fieldPath: .errors
                  message: 'is also an input: write another path'
                  rule: '!has(self.errors) || !(self.errors in self.input)'
              calendar:
                description: Calendar sets the window of FixedCalendarWindow, which
                  requires it.
                properties:
                  timeZone:
                    description: TimeZone is the zone whose clocks set the boundaries.
                      The default is UTC.
                    maxLength: 64
                    minLength: 1
                    type: string
                    x-kubernetes-validations:
                    - message: write an IANA time zone such as Europe/Berlin, or UTC
                      rule: self.matches('^[A-Z][-+/_A-Za-z0-9]*$') && self != 'Local'
                        && timestamp(0).getHours(self) >= 0
                  unit:
                    description: Unit is Hour, Day, Week or Month.
                    enum:
                    - Hour
                    - Day
                    - Week
                    - Month
                    type: string
                  weekStart:
                    description: WeekStart is the first day of a Week. The default
                      is Monday.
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
                x-kubernetes-validations:
                - fieldPath: .weekStart
                  message: 'has no effect unless the unit is Week: remove it, or write
                    unit: Week'
                  rule: '!has(self.weekStart) || self.unit == ''Week'''
              eventTime:
                description: EventTime says how to read a record's timestamp. EventTime
                  requires it.
                properties:
                  field:
                    description: Field holds the timestamp.
                    maxLength: 256
                    type: string
                    x-kubernetes-validations:
                    - message: write a name such as id, a path such as data.id, or
                        a JSON Pointer such as /items/0/id, in which ~ is ~0 and /
                        is ~1
                      rule: self.matches('^(/([^~]|~[01])*|[^./][^.]*([.][^.]+)*)$')
                  format:
                    description: |-
                      Format is ISO8601, epoch_s, epoch_ms, epoch_us, epoch_ns, or a Java-style
                      pattern such as yyyy-MM-dd HH:mm:ss.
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
                    - message: 'DD is the day of the year: write dd beside a month'
                      rule: '!self.matches("^([^'']|''[^'']*'')*D") || !self.matches("^([^'']|''[^'']*'')*M")'
                    - message: 'hh is the hour from 1 to 12 and a is AM or PM, so
                        each needs the other: write HH, or hh with a'
                      rule: self == "ISO8601" || self.startsWith("epoch_") || self.matches("^([^']|'[^']*')*h")
                        == self.matches("^([^']|'[^']*')*a")
                    - message: 'has no year: add yyyy'
                      rule: self == "ISO8601" || self.startsWith("epoch_") || self.matches("^([^']|'[^']*')*[yYu]")
                  retention:
                    description: |-
                      Retention is how long a key is remembered after its first arrival: 60d by
                      default, and never less than the calendar unit.
                    maxLength: 28
                    type: string
                    x-kubernetes-validations:
                    - message: write a duration above zero in whole days, hours, minutes
                        and seconds, such as 90s, 12h, 30d or 1d12h
                      rule: self.matches('^([0-9]{1,5}d)?([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,8}s)?$')
                        && self.matches('[1-9]')
                  timeZone:
                    description: |-
                      TimeZone is the zone of timestamps that have no offset. The default is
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
              match:
                description: Match says which records count as the same.
                properties:
                  fields:
                    description: Fields are the fields that SpecificFields compares,
                      in any order.
                    items:
                      description: |-
                        FieldName is a CSV column, a dotted path such as data.id, or a JSON Pointer
                        such as /items/0/id.
                      maxLength: 256
                      type: string
                      x-kubernetes-validations:
                      - message: write a name such as id, a path such as data.id,
                          or a JSON Pointer such as /items/0/id, in which ~ is ~0
                          and / is ~1
                        rule: self.matches('^(/([^~]|~[01])*|[^./][^.]*([.][^.]+)*)$')
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: set
                  ignoreFields:
                    description: IgnoreFields are the fields that AllFields leaves
                      out.
                    items:
                      description: |-
                        FieldName is a CSV column, a dotted path such as data.id, or a JSON Pointer
                        such as /items/0/id.
                      maxLength: 256
                      type: string
                      x-kubernetes-validations:
                      - message: write a name such as id, a path such as data.id,
                          or a JSON Pointer such as /items/0/id, in which ~ is ~0
                          and / is ~1
                        rule: self.matches('^(/([^~]|~[01])*|[^./][^.]*([.][^.]+)*)$')
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: set
                  onMissingField:
                    description: |-
                      OnMissingField says what SpecificFields does with a record in which a field
                      is absent, null or empty: Error (the default) sends it to the error output,
                      Accept passes it on and remembers nothing, Compare treats those as values.
                    enum:
                    - Error
                    - Accept
                    - Compare
                    type: string
                  type:
                    description: Type is AllFields (the default) or SpecificFields.
                    enum:
                    - AllFields
                    - SpecificFields
                    type: string
                type: object
                x-kubernetes-validations:
                - fieldPath: .fields
                  message: 'SpecificFields needs at least one: write fields: [id]'
                  rule: self.?type.orValue('AllFields') == 'AllFields' || (has(self.fields)
                    && size(self.fields) > 0)
                - fieldPath: .fields
                  message: 'has no effect under AllFields: remove it, or write type:
                    SpecificFields'
                  rule: self.?type.orValue('AllFields') == 'SpecificFields' || !has(self.fields)
                    || size(self.fields) == 0
                - fieldPath: .onMissingField
                  message: 'has no effect under AllFields: remove it, or write type:
                    SpecificFields'
                  rule: self.?type.orValue('AllFields') == 'SpecificFields' || !has(self.onMissingField)
                - fieldPath: .ignoreFields
                  message: 'has no effect under SpecificFields: remove it, or write
                    type: AllFields'
                  rule: self.?type.orValue('AllFields') == 'AllFields' || !has(self.ignoreFields)
                    || size(self.ignoreFields) == 0
              mode:
                default: Streaming
                description: Mode is Streaming, a service whose state lasts, or Batch,
                  a Job over files.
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
                  OnDuplicate is Discard (the default), or Pass to try a rule: duplicates
                  are then counted and reported, and passed on as well.
                enum:
                - Discard
                - Pass
                type: string
              referenceTime:
                default: ProcessingTime
                description: |-
                  ReferenceTime is the time that places a record in a window: when it
                  arrives (ProcessingTime) or the timestamp that it carries (EventTime).
                enum:
                - ProcessingTime
                - EventTime
                type: string
              rolling:
                description: Rolling sets the window of RollingDuration.
                properties:
                  duration:
                    description: Duration is how long a key is remembered. The default
                      is 30d.
                    maxLength: 28
                    type: string
                    x-kubernetes-validations:
                    - message: write a duration above zero in whole days, hours, minutes
                        and seconds, such as 90s, 12h, 30d or 1d12h
                      rule: self.matches('^([0-9]{1,5}d)?([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,8}s)?$')
                        && self.matches('[1-9]')
                  resetOnDuplicate:
                    description: ResetOnDuplicate makes each duplicate restart the
                      timer.
                    type: boolean
                type: object
              stateEpoch:
                default: 0
                description: |-
                  StateEpoch must change along with match.type, match.fields,
                  match.ignoreFields, referenceTime, strategy or calendar. Keys remembered
                  under another epoch are not recognised, so their duplicates pass.
                format: int32
                maximum: 2147483647
                minimum: 0
                type: integer
              strategy:
                default: RollingDuration
                description: Strategy is the kind of window within which a repeat
                  is a duplicate.
                enum:
                - RollingDuration
                - FixedCalendarWindow
                type: string
              streaming:
                description: Streaming holds the settings of Streaming mode.
                properties:
                  http:
                    description: HTTP holds the settings of the meter's API.
                    properties:
                      errorRetention:
                        description: ErrorRetention is how long the error output is
                          kept. The default is 7d.
                        maxLength: 28
                        type: string
                        x-kubernetes-validations:
                        - message: write a duration above zero in whole days, hours,
                            minutes and seconds, such as 90s, 12h, 30d or 1d12h
                          rule: self.matches('^([0-9]{1,5}d)?([0-9]{1,5}h)?([0-9]{1,6}m)?([0-9]{1,8}s)?$')
                            && self.matches('[1-9]')
                      output:
                        description: |-
                          Output is where accepted records are delivered. Without it, senders forward
                          them themselves.
                        properties:
                          format:
                            description: 'Format is the body''s shape: NDJSON (the
                              default), Array, or one Object.'
                            enum:
                            - NDJSON
                            - Array
                            - Object
                            type: string
                          headersSecretName:
                            description: HeadersSecretName names a Secret, each of
                              whose keys is sent as a header.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            type: string
                          maxRecords:
                            description: MaxRecords is the most records in one request.
                              The default is 1000.
                            format: int32
                            maximum: 100000
                            minimum: 1
                            type: integer
                          url:
                            description: URL is where records are posted. Credentials
                              belong in the headers' Secret.
                            maxLength: 2048
                            type: string
                            x-kubernetes-validations:
                            - message: write an http:// or https:// address with no
                                user, password, space or fragment; credentials go
                                in headersSecretName
                              rule: self.matches('^https?://[^/?#@ :][^/?#@ ]*([/?][^#
                                ]*)?$') && isURL(self)
                          wrapIn:
                            description: WrapIn puts an Array into an object, as the
                              member of this name.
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
                          message: 'has no effect under Object, which is one record
                            a request: remove it, or write format: Array'
                          rule: '!has(self.maxRecords) || self.?format.orValue(''NDJSON'')
                            != ''Object'''
                      tlsSecretName:
                        description: |-
                          TLSSecretName names a Secret with the keys "tls.crt" and "tls.key". The API
                          then speaks HTTPS only.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                      tokenSecretName:
                        description: |-
                          TokenSecretName names a Secret whose key "token" is the senders' bearer token,
                          and whose key "adminToken", if it has one, opens the admin routes. By default
                          the operator makes one, named after the Deduplicator with "-token".
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                    type: object
                  storage:
                    description: Storage is the volume that holds the remembered keys.
                    properties:
                      size:
                        anyOf:
                        - type: integer
                        - type: string
                        description: |-
                          Size is the capacity to claim. The default is 10Gi. It can grow where the
                          storage class allows that, and cannot shrink.
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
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
                          StorageClassName is the claim's class. The default is the cluster's. It
                          cannot change once the claim has one.
                        maxLength: 253
                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)?$
                        type: string
                      whenDeleted:
                        description: |-
                          WhenDeleted says whether the claim and the generated token outlive the
                          Deduplicator (Retain, the default) or go with it (Delete).
                        enum:
                        - Retain
                        - Delete
                        type: string
                    type: object
                type: object
            type: object
            x-kubernetes-validations:
            - fieldPath: .strategy
              message: 'a rolling timer runs on the system clock, so it cannot follow
                EventTime: write strategy: FixedCalendarWindow, or referenceTime:
                ProcessingTime'
              rule: self.referenceTime != 'EventTime' || self.strategy == 'FixedCalendarWindow'
            - fieldPath: .eventTime
              message: 'EventTime needs it: write eventTime: {field: time, format:
                ISO8601}'
              rule: self.referenceTime != 'EventTime' || has(self.eventTime)
            - fieldPath: .eventTime
              message: 'has no effect under ProcessingTime: remove it, or write referenceTime:
                EventTime'
              rule: self.referenceTime == 'EventTime' || !has(self.eventTime)
            - fieldPath: .calendar
              message: 'FixedCalendarWindow needs it: write calendar: {unit: Day}'
              rule: self.strategy != 'FixedCalendarWindow' || has(self.calendar)
            - fieldPath: .calendar
              message: 'has no effect under RollingDuration: remove it, or write strategy:
                FixedCalendarWindow'
              rule: self.strategy == 'FixedCalendarWindow' || !has(self.calendar)
            - fieldPath: .rolling
              message: 'has no effect under FixedCalendarWindow: remove it, or write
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
              message: 'a cluster needs it in Batch mode: write batch with claimName,
                input and output'
              rule: self.mode != 'Batch' || has(self.batch)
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
              message: 'must change along with match.type, match.fields or match.ignoreFields,
                since the keys remembered so far will not be recognised and their
                duplicates will pass: raise it by one, or undo the change'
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
              message: 'must change along with referenceTime or strategy, since the
                keys remembered so far will not be recognised and their duplicates
                will pass: raise it by one, or undo the change'
              rule: self.mode != 'Streaming' || self.stateEpoch != oldSelf.stateEpoch
                || (self.referenceTime == oldSelf.referenceTime && self.strategy ==
                oldSelf.strategy)
            - fieldPath: .stateEpoch
              message: 'must change along with calendar, since the keys remembered
                so far will not be recognised and their duplicates will pass: raise
                it by one, or undo the change'
              rule: 'self.mode != ''Streaming'' || self.stateEpoch != oldSelf.stateEpoch
                || !has(self.calendar) || !has(oldSelf.calendar) || (self.calendar.unit
                == oldSelf.calendar.unit && (has(self.calendar.timeZone) ? self.calendar.timeZone
                : ''UTC'') == (has(oldSelf.calendar.timeZone) ? oldSelf.calendar.timeZone
                : ''UTC'') && (has(self.calendar.weekStart) ? self.calendar.weekStart
                : ''Monday'') == (has(oldSelf.calendar.weekStart) ? oldSelf.calendar.weekStart
                : ''Monday''))'
          status:
            default:
              observedGeneration: -1
            description: DeduplicatorStatus is what the operator last saw.
            properties:
              conditions:
                description: Conditions always hold Ready, and Reconciling or Stalled
                  only while true.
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
              observedGeneration:
                description: ObservedGeneration is the generation that the conditions
                  describe.
                format: int64
                type: integer
              runs:
                description: |-
                  Runs are a batch meter's last ten runs, newest first. A run that is listed
                  as finished does not start again.
                items:
                  description: Run is one pass over a batch meter's files.
                  properties:
                    accepted:
                      description: Accepted counts the first arrivals.
                      format: int64
                      type: integer
                    completionTime:
                      description: CompletionTime is when the run succeeded or failed.
                      format: date-time
                      type: string
                    duplicates:
                      description: Duplicates counts the repeats.
                      format: int64
                      type: integer
                    invalid:
                      description: Invalid counts the records that could not be judged.
                      format: int64
                      type: integer
                    message:
                      description: Message says why the run failed.
                      type: string
                    name:
                      description: Name is the name of the run's Job. It follows from
                        the rule and spec.batch.
                      type: string
                    phase:
                      description: Phase is Running, Succeeded or Failed.
                      enum:
                      - Running
                      - Succeeded
                      - Failed
                      type: string
                    records:
                      description: Records is the sum of the other three counts.
                      format: int64
                      type: integer
                    runID:
                      description: RunID is the spec.batch.runID that the run was
                        started with.
                      type: string
                    startTime:
                      description: StartTime is when the run was started.
                      format: date-time
                      type: string
                  required:
                  - name
                  - phase
                  type: object
                maxItems: 10
                type: array
                x-kubernetes-list-type: atomic
              window:
                description: Window is the rule's window in short, such as "30d" or
                  "Day Europe/Berlin".
                type: string
            type: object
        type: object
        x-kubernetes-validations:
        - message: 'metadata.name also names a Service and pods: write at most 52
            lower-case letters, digits and hyphens, starting with a letter'
          rule: self.metadata.name.matches('^[a-z]([-a-z0-9]{0,50}[a-z0-9])?$')
    served: true
    storage: true
    subresources:
      status: {}
