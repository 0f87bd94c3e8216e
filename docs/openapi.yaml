openapi: 3.0.3
info:
  title: dedup
  version: v1
  description: >-
    The HTTP API of a streaming meter, which removes duplicate usage records. A Kafka meter
    serves the routes under /v1 only if its manifest has streaming.http. reference/http-api.md explains the behaviour.
security:
  - token: []
  - adminToken: []
paths:
  /v1/records:
    post:
      operationId: judge
      summary: Deduplicate records and remember their keys
      description: An HTTP meter responds with 200 and the verdicts. A Kafka meter responds with 202, and finds the duplicates later; it responds with 405 if it has `acceptRecords` set to false.
      parameters:
        - $ref: "#/components/parameters/IdempotencyKey"
        - name: Dedup-Verdicts
          in: header
          description: Makes a Kafka meter respond with 406 instead of queueing the records. Send it if you bill the records that are not rejected.
          schema: {type: string, enum: [required]}
      requestBody: {$ref: "#/components/requestBodies/Records"}
      responses:
        "200": {$ref: "#/components/responses/Verdicts"}
        "202":
          description: Kafka has stored all the records. Duplicates are among the queued ones, and are dropped later.
          headers:
            Dedup-Records: {$ref: "#/components/headers/Count"}
            Dedup-Queued: {$ref: "#/components/headers/Count"}
            Dedup-Invalid: {$ref: "#/components/headers/Count"}
            Dedup-Warnings: {$ref: "#/components/headers/Warnings"}
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Queued"}
        "400": {$ref: "#/components/responses/Problem"}
        "401": {$ref: "#/components/responses/Problem"}
        "403": {$ref: "#/components/responses/Problem"}
        "405": {$ref: "#/components/responses/Problem"}
        "406": {$ref: "#/components/responses/Problem"}
        "408": {$ref: "#/components/responses/Problem"}
        "413": {$ref: "#/components/responses/Problem"}
        "415": {$ref: "#/components/responses/Problem"}
        "422": {$ref: "#/components/responses/Problem"}
        "429": {$ref: "#/components/responses/TryAgain"}
        "503": {$ref: "#/components/responses/TryAgain"}
  /v1/lookup:
    post:
      operationId: lookup
      summary: Return the verdicts that POST /v1/records would give now, and change nothing
      description: Use it to test a record before you send it. To learn what has become of a record that was sent earlier, use POST /v1/explain.
      security: [token: [], readToken: [], adminToken: []]
      requestBody: {$ref: "#/components/requestBodies/Records"}
      responses:
        "200": {$ref: "#/components/responses/Verdicts"}
        "400": {$ref: "#/components/responses/Problem"}
        "401": {$ref: "#/components/responses/Problem"}
        "406": {$ref: "#/components/responses/Problem"}
        "408": {$ref: "#/components/responses/Problem"}
        "413": {$ref: "#/components/responses/Problem"}
        "415": {$ref: "#/components/responses/Problem"}
        "503": {$ref: "#/components/responses/TryAgain"}
  /v1/stats:
    get:
      operationId: stats
      summary: Get counts and sizes
      security: [token: [], readToken: [], adminToken: []]
      responses:
        "200":
          description: The meter's counts and sizes.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Stats"}
        "400": {$ref: "#/components/responses/Problem"}
        "401": {$ref: "#/components/responses/Problem"}
        "503": {$ref: "#/components/responses/TryAgain"}
  /v1/remember:
    post:
      operationId: remember
      summary: Store the keys of records that were already billed, and deliver nothing
      description: The status is 409 on a Kafka meter with partitionedByKey.
      security: [adminToken: []]
      parameters: [$ref: "#/components/parameters/IdempotencyKey"]
      requestBody: {$ref: "#/components/requestBodies/Records"}
      responses:
        "200": {$ref: "#/components/responses/Verdicts"}
        "400": {$ref: "#/components/responses/Problem"}
        "401": {$ref: "#/components/responses/Problem"}
        "403": {$ref: "#/components/responses/Problem"}
        "406": {$ref: "#/components/responses/Problem"}
        "408": {$ref: "#/components/responses/Problem"}
        "409": {$ref: "#/components/responses/Problem"}
        "413": {$ref: "#/components/responses/Problem"}
        "415": {$ref: "#/components/responses/Problem"}
        "422": {$ref: "#/components/responses/Problem"}
        "503": {$ref: "#/components/responses/TryAgain"}
  /v1/forget:
    post:
      operationId: forget
      summary: Remove the keys of records, so that they can be sent again
      description: The records' DELIVERY_REFUSED, DELIVERY_UNKNOWN and CONFLICT entries are dismissed in the same commit.
      security: [adminToken: []]
      parameters: [$ref: "#/components/parameters/IdempotencyKey"]
      requestBody: {$ref: "#/components/requestBodies/Records"}
      responses:
        "200":
          description: The keys are removed, and the change is on disk.
          headers:
            Dedup-Warnings: {$ref: "#/components/headers/Warnings"}
            Idempotent-Replayed: {$ref: "#/components/headers/Replayed"}
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Forgotten"}
        "400": {$ref: "#/components/responses/Problem"}
        "401": {$ref: "#/components/responses/Problem"}
        "403": {$ref: "#/components/responses/Problem"}
        "408": {$ref: "#/components/responses/Problem"}
        "413": {$ref: "#/components/responses/Problem"}
        "415": {$ref: "#/components/responses/Problem"}
        "422": {$ref: "#/components/responses/Problem"}
        "503": {$ref: "#/components/responses/TryAgain"}
  /v1/errors:
    get:
      operationId: errors
      summary: List the unresolved error entries, oldest first
      description: A Kafka meter lists only DELIVERY_REFUSED, DELIVERY_UNKNOWN and CONFLICT entries, and responds with 400 to another `code`. The other entries are on its error topic.
      security: [readToken: [], adminToken: []]
      parameters:
        - $ref: "#/components/parameters/Since"
        - $ref: "#/components/parameters/Until"
        - $ref: "#/components/parameters/Code"
        - $ref: "#/components/parameters/Contains"
        - $ref: "#/components/parameters/ID"
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}
        - {name: cursor, in: query, description: The value of `next` in the previous page., schema: {type: string}}
      responses:
        "200":
          description: One page of matching entries.
          content:
            application/json:
              schema:
                type: object
                required: [errors]
                properties:
                  errors: {type: array, items: {$ref: "#/components/schemas/Entry"}}
                  next: {type: string, description: The cursor for the next page. Present if there may be more entries.}
        "400": {$ref: "#/components/responses/Problem"}
        "401": {$ref: "#/components/responses/Problem"}
        "403": {$ref: "#/components/responses/Problem"}
        "503": {$ref: "#/components/responses/TryAgain"}
  /v1/errors/replay:
    post:
      operationId: replay
      summary: Put undelivered records back in the outbox, and run invalid ones through the current rule
      description: At least one filter is required. Each entry is resolved in the commit that replays it, so it is safe to repeat the request. A CONFLICT is replayed only by `id`. The status is 409 if the meter has no output.
      security: [adminToken: []]
      parameters:
        - $ref: "#/components/parameters/Since"
        - $ref: "#/components/parameters/Until"
        - $ref: "#/components/parameters/Code"
        - $ref: "#/components/parameters/Contains"
        - $ref: "#/components/parameters/ID"
        - $ref: "#/components/parameters/DryRun"
        - {name: force, in: query, description: Include records that may have been billed since their entry was made., schema: {type: boolean}}
        - {name: newKeys, in: query, description: Send DELIVERY_UNKNOWN records as if they had never been sent. Use it only if they were not billed., schema: {type: boolean}}
      responses:
        "200": {$ref: "#/components/responses/Resolution"}
        "400": {$ref: "#/components/responses/Problem"}
        "401": {$ref: "#/components/responses/Problem"}
        "403": {$ref: "#/components/responses/Problem"}
        "409": {$ref: "#/components/responses/Problem"}
        "503": {$ref: "#/components/responses/TryAgain"}
  /v1/errors/dismiss:
    post:
      operationId: dismiss
      summary: Discard error entries, or move records that cannot be delivered out of the outbox
      description: At least one filter is required, or else `delivery` or `paused`. The status is 404 if the outbox has no such delivery, and 409 if delivery is not paused.
      security: [adminToken: []]
      parameters:
        - $ref: "#/components/parameters/Since"
        - $ref: "#/components/parameters/Until"
        - $ref: "#/components/parameters/Code"
        - $ref: "#/components/parameters/Contains"
        - $ref: "#/components/parameters/ID"
        - $ref: "#/components/parameters/DryRun"
        - {name: delivery, in: query, description: The idempotency key of a delivery in the outbox. Its records move to the error output as DELIVERY_UNKNOWN., schema: {type: string}}
        - {name: paused, in: query, description: Move the records that a pause holds up to the error output as DELIVERY_REFUSED., schema: {type: boolean}}
      responses:
        "200": {$ref: "#/components/responses/Resolution"}
        "400": {$ref: "#/components/responses/Problem"}
        "401": {$ref: "#/components/responses/Problem"}
        "403": {$ref: "#/components/responses/Problem"}
        "404": {$ref: "#/components/responses/Problem"}
        "409": {$ref: "#/components/responses/Problem"}
        "503": {$ref: "#/components/responses/TryAgain"}
  /v1/explain:
    post:
      operationId: explain
      summary: Say what has become of one event, and change nothing
      description: The body is one record, which needs only the fields of its key. Under event time, those include the timestamp. The status is 400 if one is missing.
      security: [readToken: [], adminToken: []]
      requestBody: {$ref: "#/components/requestBodies/Records"}
      responses:
        "200":
          description: What the meter knows about the record's key, even if that is nothing.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Explanation"}
        "400": {$ref: "#/components/responses/Problem"}
        "401": {$ref: "#/components/responses/Problem"}
        "403": {$ref: "#/components/responses/Problem"}
        "408": {$ref: "#/components/responses/Problem"}
        "413": {$ref: "#/components/responses/Problem"}
        "415": {$ref: "#/components/responses/Problem"}
        "503": {$ref: "#/components/responses/TryAgain"}
  /v1/ledger:
    get:
      operationId: ledger
      summary: Get the counts and exact totals for each day, group and verdict
      description: The status is 409 if the manifest has no `ledger`. If the meter fails after the response has begun, it closes the connection without ending the response.
      security: [readToken: [], adminToken: []]
      parameters:
        - {name: from, in: query, description: "The first day, in the ledger's time zone. By default, the oldest.", schema: {type: string, format: date}}
        - {name: to, in: query, description: "The last day, inclusive. By default, the newest.", schema: {type: string, format: date}}
        - {name: format, in: query, description: Takes precedence over the Accept header., schema: {type: string, enum: [json, csv]}}
      responses:
        "200":
          description: The rows, in the order of day, group and verdict.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Ledger"}
            text/csv:
              schema: {type: string, description: See reference/ledger.md for the columns.}
        "400": {$ref: "#/components/responses/Problem"}
        "401": {$ref: "#/components/responses/Problem"}
        "403": {$ref: "#/components/responses/Problem"}
        "409": {$ref: "#/components/responses/Problem"}
        "503": {$ref: "#/components/responses/TryAgain"}
  /v1/snapshot:
    get:
      operationId: snapshot
      summary: Download a consistent snapshot of the state
      description: The status is 405 on a Kafka meter.
      security: [adminToken: []]
      responses:
        "200":
          description: A state file that `dedup restore` and `dedup inspect` can read.
          content:
            application/octet-stream:
              schema: {type: string, format: binary}
        "400": {$ref: "#/components/responses/Problem"}
        "401": {$ref: "#/components/responses/Problem"}
        "403": {$ref: "#/components/responses/Problem"}
        "405": {$ref: "#/components/responses/Problem"}
        "503": {$ref: "#/components/responses/TryAgain"}
  /healthz:
    get:
      operationId: health
      summary: Check that the state is usable
      security: []
      responses:
        "200": {$ref: "#/components/responses/Text"}
        "503": {$ref: "#/components/responses/TryAgain"}
  /readyz:
    get:
      operationId: ready
      summary: Check that the meter is ready
      description: A replica of a Kafka meter is ready once it deduplicates on all its partitions.
      security: []
      parameters:
        - name: for
          in: query
          description: With `requests`, checks only whether to send requests here. That is so while a replica can reach the brokers and is not shutting down.
          schema: {type: string, enum: [requests]}
      responses:
        "200": {$ref: "#/components/responses/Text"}
        "503": {$ref: "#/components/responses/TryAgain"}
  /metrics:
    get:
      operationId: metrics
      summary: Get Prometheus metrics
      security: []
      responses:
        "200": {$ref: "#/components/responses/Text"}
components:
  securitySchemes:
    token: {type: http, scheme: bearer, description: "The sender token, or a named token send.NAME."}
    readToken: {type: http, scheme: bearer, description: "A named token read.NAME, which changes nothing."}
    adminToken: {type: http, scheme: bearer, description: "The admin token, or a named token admin.NAME. It opens every route."}
  parameters:
    IdempotencyKey:
      name: Idempotency-Key
      in: header
      description: Makes a retry safe. For 24 hours, a repeat of the request changes nothing and gets the original response. The body must be the same, and so must the headers that the rule reads. On a Kafka meter this holds only for /v1/forget, and /v1/records uses the key as the `source` of error entries.
      schema: {type: string, minLength: 1, maxLength: 255}
    Since: {name: since, in: query, description: "The earliest time, in ISO 8601. Inclusive.", schema: {type: string}}
    Until: {name: until, in: query, description: "The latest time, in ISO 8601. Exclusive.", schema: {type: string}}
    Code: {name: code, in: query, schema: {$ref: "#/components/schemas/Code"}}
    Contains: {name: contains, in: query, description: Text that the record must contain exactly as it was sent., schema: {type: string}}
    ID: {name: id, in: query, description: The id of one entry., schema: {type: integer, format: int64, minimum: 1}}
    DryRun: {name: dryRun, in: query, description: "Report what would be done, and change nothing.", schema: {type: boolean}}
  headers:
    Count:
      required: true
      schema: {type: integer}
    Warnings:
      description: The warnings as quoted ASCII strings, separated by commas. Absent if there are none.
      schema: {type: string}
    Replayed:
      description: Present if this is the stored response to an earlier request with the same idempotency key.
      schema: {type: boolean}
  requestBodies:
    Records:
      description: >-
        The records, optionally compressed with gzip or zstd. At most 100,000 records and 64 MiB after
        decompression, or less if the memory limit is below 512Mi. A media type that is not listed is read as JSON.
        If the request has the header `ce-specversion` and the meter has `input.cloudEvents`, the body is
        the data of one CloudEvent, in any media type. See reference/cloudevents.md.
      content:
        application/cloudevents+json:
          schema: {type: object}
        application/cloudevents-batch+json:
          schema: {type: array, items: {type: object}}
        application/json:
          schema:
            oneOf: [{type: object}, {type: array, items: {}}]
        application/x-ndjson:
          schema: {type: string}
        text/csv:
          schema: {type: string}
  responses:
    Verdicts:
      description: The verdicts. If the route changes the state, the change is on disk.
      headers:
        Dedup-Records: {$ref: "#/components/headers/Count"}
        Dedup-Accepted: {$ref: "#/components/headers/Count"}
        Dedup-Duplicates: {$ref: "#/components/headers/Count"}
        Dedup-Conflicts: {description: Present only with `match.conflictFields`., schema: {type: integer}}
        Dedup-Invalid: {$ref: "#/components/headers/Count"}
        Dedup-Warnings: {$ref: "#/components/headers/Warnings"}
        Idempotent-Replayed: {$ref: "#/components/headers/Replayed"}
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Answer"}
        application/x-ndjson:
          schema: {type: string, description: "The accepted records, one per line."}
    Resolution:
      description: What was done. The changes are on disk.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Resolution"}
    Text:
      description: Plain text.
      content:
        text/plain:
          schema: {type: string}
    Problem:
      description: The request failed. Retry it only if the status is 408.
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
    TryAgain:
      description: The meter cannot take the request now. Retry it later, with the same idempotency key.
      headers:
        Retry-After: {$ref: "#/components/headers/Count"}
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
  schemas:
    Count: {type: integer, format: int64, minimum: 0}
    Conflicts: {type: integer, format: int64, minimum: 0, description: The duplicates that differ from the first arrival in `match.conflictFields`. Present only with that setting.}
    Warnings:
      type: array
      description: Notes on input that is allowed but is often a mistake, such as a skipped row. Absent if there are none. The wording may change.
      minItems: 1
      items: {type: string}
    Code:
      type: string
      enum: [RECORD_TOO_LARGE, MALFORMED_RECORD, MISSING_TIMESTAMP, INVALID_TIMESTAMP, TOO_OLD, TOO_FAR_AHEAD, MISSING_FIELD, DUPLICATE, CONFLICT, DELIVERY_REFUSED, DELIVERY_UNKNOWN, NOT_REMEMBERED]
    Problem:
      type: object
      required: [title, status, detail]
      properties:
        title: {type: string}
        status: {type: integer}
        detail: {type: string}
    Answer:
      type: object
      required: [records, accepted, duplicates, invalid, rejected]
      properties:
        records: {$ref: "#/components/schemas/Count"}
        accepted: {$ref: "#/components/schemas/Count"}
        duplicates: {$ref: "#/components/schemas/Count"}
        invalid: {$ref: "#/components/schemas/Count"}
        conflicts: {$ref: "#/components/schemas/Conflicts"}
        rejected: {type: array, items: {$ref: "#/components/schemas/Entry"}}
        warnings: {$ref: "#/components/schemas/Warnings"}
    Queued:
      type: object
      required: [records, queued, invalid, rejected]
      properties:
        records: {$ref: "#/components/schemas/Count"}
        queued: {$ref: "#/components/schemas/Count"}
        invalid: {$ref: "#/components/schemas/Count"}
        rejected: {type: array, description: The invalid records., items: {$ref: "#/components/schemas/Entry"}}
        warnings: {$ref: "#/components/schemas/Warnings"}
    Forgotten:
      type: object
      required: [records, forgotten, unknown, invalid, rejected]
      properties:
        records: {$ref: "#/components/schemas/Count"}
        forgotten: {$ref: "#/components/schemas/Count"}
        unknown: {$ref: "#/components/schemas/Count"}
        invalid: {$ref: "#/components/schemas/Count"}
        rejected: {type: array, items: {$ref: "#/components/schemas/Entry"}}
        warnings: {$ref: "#/components/schemas/Warnings"}
    Entry:
      type: object
      description: An error entry, which describes a rejected record. Only GET /v1/errors and POST /v1/explain return id, time, source, record, recordBase64, header, metadata and delivery.
      required: [code, message, line, index]
      properties:
        code: {$ref: "#/components/schemas/Code"}
        message: {type: string}
        line: {type: integer, description: "The record's line in the request, counted from 1."}
        index: {type: integer, description: "The record's position in the request, counted from 0."}
        firstSeen: {type: string, format: date-time, description: When the key of a duplicate first arrived.}
        expires: {type: string, format: date-time, description: When the key of a duplicate expires.}
        passed: {type: boolean, description: "True for a duplicate that `onDuplicate: Pass` let through."}
        id: {$ref: "#/components/schemas/Count"}
        time: {type: string, format: date-time}
        source: {type: string, description: The request's idempotency key.}
        token: {type: string, description: "The name of the token that sent the record, if the meter has named tokens."}
        record: {type: string}
        recordBase64: {type: string, format: byte, description: Replaces `record` if the record is not UTF-8.}
        header: {type: string, description: "The header line, if `record` is a CSV row."}
        metadata:
          type: object
          description: What the rule's `input.fallbacks` read from beside the record.
          properties:
            headers:
              type: object
              description: The request's headers, by their names in lower case. One that is not text is an object whose `$binary` holds it in base64.
              additionalProperties: {oneOf: [{type: string}, {type: object, required: [$binary], properties: {$binary: {type: string}}}]}
        delivery: {type: string, description: "For DELIVERY_UNKNOWN, the idempotency key under which the record was sent."}
    Explanation:
      type: object
      required: [outcome, summary, seen, entries]
      properties:
        outcome:
          type: string
          description: See reference/http-api.md for what each means.
          enum: [SETTLED, WAITING, REFUSED, UNKNOWN, UNCONFIRMED, ACCEPTED, EXPIRED, CONFLICT, INVALID, NOT_SEEN]
        summary: {type: string, description: "The outcome in plain sentences, with whatever the meter cannot tell. The wording may change."}
        seen: {type: boolean, description: "Whether the key is remembered, so that a copy would be a duplicate."}
        firstSeen: {type: string, format: date-time, description: When the key was accepted. Absent if no acceptance is known.}
        expires: {type: string, format: date-time, description: "When the key expires or has expired, if that is known."}
        entries: {type: array, description: "The unresolved error entries that have the key, oldest first. At most the newest 20 of each kind.", items: {$ref: "#/components/schemas/Entry"}}
        notes: {type: array, description: "What the explanation may lack, such as evicted entries. Absent if there are none.", items: {type: string}}
    Ledger:
      type: object
      required: [rows]
      properties:
        rows: {type: array, items: {$ref: "#/components/schemas/LedgerRow"}}
        gaps: {type: array, description: The times for which the rows may lack records. Absent if there are none., items: {$ref: "#/components/schemas/LedgerGap"}}
    LedgerRow:
      type: object
      required: [day, group, verdict, records, sums]
      properties:
        day: {type: string, format: date}
        group: {type: object, description: The text of each `groupBy` field. Empty in an overflow row., additionalProperties: {type: string}}
        overflow: {type: boolean, description: True for the row of all the groups beyond a day's limit.}
        verdict: {type: string, description: "ACCEPTED, or an error code."}
        records: {$ref: "#/components/schemas/Count"}
        sums: {type: object, description: The exact decimal total of each `sum` field., additionalProperties: {type: string}}
        notNumbers: {type: object, description: "For each `sum` field that has any, the records in which it is absent or not a number.", additionalProperties: {type: integer, format: int64}}
    LedgerGap:
      type: object
      required: [to, reason]
      properties:
        from: {type: string, format: date-time, description: Absent if the gap has no start.}
        to: {type: string, format: date-time}
        reason: {type: string}
    Resolution:
      type: object
      required: [matched, replayed, duplicates, dismissed, moved, skipped, skippedEntries, dryRun]
      properties:
        matched: {type: integer, format: int64, description: The sum of the other counts.}
        replayed: {type: integer, format: int64, description: Records that are now in the outbox.}
        duplicates: {type: integer, format: int64, description: Invalid records that are duplicates under the current rule.}
        dismissed: {$ref: "#/components/schemas/Count"}
        moved: {type: integer, format: int64, description: Records that went from the outbox to the error output.}
        skipped: {type: integer, format: int64, description: "Entries that were not replayed, and stay in the error output."}
        skippedEntries:
          type: array
          description: The first 100 skipped entries.
          items:
            type: object
            required: [id, code, reason]
            properties:
              id: {$ref: "#/components/schemas/Count"}
              code: {$ref: "#/components/schemas/Code"}
              reason: {type: string}
        dryRun: {type: boolean}
    Stats:
      type: object
      description: records, accepted, duplicates and invalid count everything that POST /v1/records has processed since the state was created. A replayed invalid record counts under its new verdict.
      required: [records, accepted, duplicates, invalid, keys, receipts, outbox, storage, evicted]
      properties:
        records: {$ref: "#/components/schemas/Count"}
        accepted: {$ref: "#/components/schemas/Count"}
        duplicates: {$ref: "#/components/schemas/Count"}
        invalid: {$ref: "#/components/schemas/Count"}
        conflicts: {$ref: "#/components/schemas/Conflicts"}
        keys: {type: integer, format: int64, description: "Stored keys. Keys that have expired, were forgotten or had their timer reset count until their space is reclaimed."}
        receipts: {type: integer, format: int64, description: "Idempotency records, which are the stored responses to requests with an idempotency key."}
        restore:
          type: object
          description: The restore that the state comes from. Absent if there was none.
          required: [time]
          properties:
            time: {type: string, format: date-time, description: When the snapshot was restored.}
            snapshotTime: {type: string, format: date-time, description: When it was taken. Absent if it did not record that.}
        outbox:
          type: object
          description: accepted plus passedDuplicates is the sum of records, delivered, alreadyDelivered, refused, unknown, dismissed and withoutOutput.
          required: [records, bytes, held, delivered, alreadyDelivered, refused, unknown, dismissed, failures, refusals, paused]
          properties:
            records: {type: integer, format: int64, description: Records that are waiting for delivery.}
            bytes: {$ref: "#/components/schemas/Count"}
            oldest: {type: string, format: date-time, description: When the oldest waiting record was accepted or replayed.}
            held: {type: integer, format: int64, description: Waiting records from a restored snapshot. They are held until you choose to send or drop them.}
            delivered: {$ref: "#/components/schemas/Count"}
            alreadyDelivered: {type: integer, format: int64, description: Records of which the receiver said that it had them already.}
            refused: {type: integer, format: int64, description: Unresolved DELIVERY_REFUSED entries.}
            unknown: {type: integer, format: int64, description: Unresolved DELIVERY_UNKNOWN entries.}
            dismissed: {type: integer, format: int64, description: "Undelivered records that an admin dismissed, forgot, or dropped after a restore."}
            failures: {type: integer, format: int64, description: Failed delivery attempts since the process started.}
            refusals: {type: integer, format: int64, description: All DELIVERY_REFUSED entries ever made.}
            paused: {type: boolean, description: Whether records wait because the receiver refuses every one.}
            failing:
              type: object
              description: The oldest delivery at which an attempt has failed. Absent if there is none.
              required: [key, records]
              properties:
                key: {type: string, description: Its idempotency key.}
                records: {$ref: "#/components/schemas/Count"}
            passedDuplicates: {type: integer, format: int64, description: "Duplicates that `onDuplicate: Pass` put in the outbox. Absent if 0."}
            withoutOutput: {type: integer, format: int64, description: Records that were accepted while the meter had no output. Absent if 0.}
        storage:
          type: object
          required: [format, fileBytes, freeBytes, errorBytes, receiptBytes, volumeBytes, volumeFreeBytes, indexBytes, full]
          properties:
            format: {type: integer}
            fileBytes: {$ref: "#/components/schemas/Count"}
            freeBytes: {type: integer, format: int64, description: Reusable space inside the state file.}
            errorBytes: {type: integer, format: int64, description: The size of the stored error entries.}
            receiptBytes: {type: integer, format: int64, description: The size of the idempotency records.}
            volumeBytes: {type: integer, format: int64, description: The size of the volume.}
            volumeFreeBytes: {type: integer, format: int64, description: Free space on the volume outside the state file.}
            indexBytes: {type: integer, format: int64, description: The memory used by the index of keys.}
            full: {type: boolean, description: Whether the last write failed for lack of space.}
        evicted:
          type: object
          description: Error entries that were deleted before they expired, to make space for newer ones.
          required: [duplicates, invalid]
          properties:
            duplicates: {$ref: "#/components/schemas/Count"}
            invalid: {$ref: "#/components/schemas/Count"}
            conflicts: {$ref: "#/components/schemas/Count"}
        previousKeysExpire:
          type: string
          format: date-time
          description: The time by which the keys of previous rules have expired. Absent unless the meter looks such keys up.
        duplicateDelays:
          type: object
          description: How long after the first arrival duplicates have come. Absent until there has been one.
          required: [counts, seconds, longestSeconds]
          properties:
            counts:
              type: array
              description: The delays of up to 1s, 10s, 1m, 10m, 1h, 6h, 1d, 3d, 7d, 14d, 30d, 60d and 90d, and then the longer ones. Each is counted once.
              minItems: 14
              maxItems: 14
              items: {$ref: "#/components/schemas/Count"}
            seconds: {type: number, description: The sum of the delays.}
            longestSeconds: {type: number}
