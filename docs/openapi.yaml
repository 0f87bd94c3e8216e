openapi: 3.0.3
info:
  title: dedup
  version: v1
  description: The HTTP API of a streaming meter. One on Kafka has no route under /v1. http.md explains it.
security:
  - token: []
  - adminToken: []
paths:
  /v1/records:
    post:
      operationId: judge
      summary: Judge records, and remember their keys
      parameters: [$ref: "#/components/parameters/IdempotencyKey"]
      requestBody: {$ref: "#/components/requestBodies/Records"}
      responses:
        "200": {$ref: "#/components/responses/Verdicts"}
        "400": {$ref: "#/components/responses/Problem"}
        "401": {$ref: "#/components/responses/Problem"}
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
      summary: Give the same verdicts, and remember nothing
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
      summary: Counts and sizes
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
      summary: Store these records' keys, and deliver nothing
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
        "413": {$ref: "#/components/responses/Problem"}
        "415": {$ref: "#/components/responses/Problem"}
        "422": {$ref: "#/components/responses/Problem"}
        "503": {$ref: "#/components/responses/TryAgain"}
  /v1/forget:
    post:
      operationId: forget
      summary: Forget these records' keys
      security: [adminToken: []]
      parameters: [$ref: "#/components/parameters/IdempotencyKey"]
      requestBody: {$ref: "#/components/requestBodies/Records"}
      responses:
        "200":
          description: The keys are forgotten, on disk.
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
      summary: A page of the error output, oldest first
      security: [adminToken: []]
      parameters:
        - {name: since, in: query, description: "ISO 8601, inclusive.", schema: {type: string}}
        - {name: until, in: query, description: "ISO 8601, exclusive.", schema: {type: string}}
        - {name: code, in: query, schema: {$ref: "#/components/schemas/Code"}}
        - {name: contains, in: query, description: Text that the record holds., schema: {type: string}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}
        - {name: cursor, in: query, description: The member next of the page before., schema: {type: string}}
      responses:
        "200":
          description: The entries that match.
          content:
            application/json:
              schema:
                type: object
                required: [errors]
                properties:
                  errors: {type: array, items: {$ref: "#/components/schemas/Entry"}}
                  next: {type: string, description: Present if more may follow.}
        "400": {$ref: "#/components/responses/Problem"}
        "401": {$ref: "#/components/responses/Problem"}
        "403": {$ref: "#/components/responses/Problem"}
        "503": {$ref: "#/components/responses/TryAgain"}
  /v1/snapshot:
    get:
      operationId: snapshot
      summary: A consistent backup
      security: [adminToken: []]
      responses:
        "200":
          description: A state file, for dedup restore and dedup inspect.
          content:
            application/octet-stream:
              schema: {type: string, format: binary}
        "400": {$ref: "#/components/responses/Problem"}
        "401": {$ref: "#/components/responses/Problem"}
        "403": {$ref: "#/components/responses/Problem"}
        "503": {$ref: "#/components/responses/TryAgain"}
  /healthz:
    get:
      operationId: health
      summary: Whether the state is usable
      security: []
      responses:
        "200": {$ref: "#/components/responses/Text"}
        "503": {$ref: "#/components/responses/TryAgain"}
  /readyz:
    get:
      operationId: ready
      summary: Whether requests can be sent
      security: []
      responses:
        "200": {$ref: "#/components/responses/Text"}
        "503": {$ref: "#/components/responses/TryAgain"}
  /metrics:
    get:
      operationId: metrics
      summary: Prometheus metrics
      security: []
      responses:
        "200": {$ref: "#/components/responses/Text"}
components:
  securitySchemes:
    token: {type: http, scheme: bearer}
    adminToken: {type: http, scheme: bearer}
  parameters:
    IdempotencyKey:
      name: Idempotency-Key
      in: header
      description: For 24 hours, a repeat of the request gets the first answer again.
      schema: {type: string, minLength: 1, maxLength: 255}
  headers:
    Count:
      required: true
      schema: {type: integer}
    Warnings:
      description: The warnings as quoted ASCII strings, separated by commas. Absent if there are none.
      schema: {type: string}
    Replayed:
      description: Present if the answer is that of an earlier request.
      schema: {type: boolean}
  requestBodies:
    Records:
      description: At most 100,000 records and 64 MiB, after any gzip or zstd, or less under a memory limit below 512Mi. Any other media type is read as JSON.
      content:
        application/json:
          schema:
            oneOf: [{type: object}, {type: array, items: {}}]
        application/x-ndjson:
          schema: {type: string}
        text/csv:
          schema: {type: string}
  responses:
    Verdicts:
      description: The verdicts. Those of a route that writes are on disk.
      headers:
        Dedup-Records: {$ref: "#/components/headers/Count"}
        Dedup-Accepted: {$ref: "#/components/headers/Count"}
        Dedup-Duplicates: {$ref: "#/components/headers/Count"}
        Dedup-Invalid: {$ref: "#/components/headers/Count"}
        Dedup-Warnings: {$ref: "#/components/headers/Warnings"}
        Idempotent-Replayed: {$ref: "#/components/headers/Replayed"}
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Answer"}
        application/x-ndjson:
          schema: {type: string, description: "The accepted records, one a line."}
    Text:
      description: Plain text.
      content:
        text/plain:
          schema: {type: string}
    Problem:
      description: The request is refused.
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
    TryAgain:
      description: Send the request again later, with the same idempotency key.
      headers:
        Retry-After: {$ref: "#/components/headers/Count"}
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
  schemas:
    Count: {type: integer, format: int64, minimum: 0}
    Warnings:
      type: array
      description: What was allowed but is often a mistake, such as a skipped row. Absent if there are none. The wording may change.
      minItems: 1
      items: {type: string}
    Code:
      type: string
      enum: [RECORD_TOO_LARGE, MALFORMED_RECORD, MISSING_TIMESTAMP, INVALID_TIMESTAMP, MISSING_FIELD, DUPLICATE, DELIVERY_REFUSED, NOT_REMEMBERED]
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
        rejected: {type: array, items: {$ref: "#/components/schemas/Entry"}}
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
      description: A record that was not accepted. Only GET /v1/errors gives id, time, source and the record.
      required: [code, message, line, index]
      properties:
        code: {$ref: "#/components/schemas/Code"}
        message: {type: string}
        line: {type: integer, description: "Its line in the request, from 1."}
        index: {type: integer, description: "Its place among the request's records, from 0."}
        firstSeen: {type: string, format: date-time}
        expires: {type: string, format: date-time}
        passed: {type: boolean, description: A duplicate that the rule passes on.}
        id: {$ref: "#/components/schemas/Count"}
        time: {type: string, format: date-time}
        source: {type: string, description: The request's idempotency key.}
        record: {type: string}
        recordBase64: {type: string, format: byte, description: A record that is not UTF-8.}
    Stats:
      type: object
      description: The four counts are of all that POST /v1/records has ever judged with this state.
      required: [records, accepted, duplicates, invalid, keys, receipts, outbox, storage, evicted]
      properties:
        records: {$ref: "#/components/schemas/Count"}
        accepted: {$ref: "#/components/schemas/Count"}
        duplicates: {$ref: "#/components/schemas/Count"}
        invalid: {$ref: "#/components/schemas/Count"}
        keys: {type: integer, format: int64, description: "Stored keys. Expired, forgotten and reset ones count until their space is reclaimed."}
        receipts: {type: integer, format: int64, description: Stored answers to requests with an idempotency key.}
        outbox:
          type: object
          required: [records, bytes, held, delivered, refused, failures]
          properties:
            records: {type: integer, format: int64, description: Records that wait for delivery.}
            bytes: {$ref: "#/components/schemas/Count"}
            oldest: {type: string, format: date-time, description: When the first of them was accepted.}
            held: {type: integer, format: int64, description: Those of them that came with a restored snapshot.}
            delivered: {$ref: "#/components/schemas/Count"}
            refused: {$ref: "#/components/schemas/Count"}
            failures: {type: integer, format: int64, description: Failed attempts since the process started.}
        storage:
          type: object
          required: [format, fileBytes, freeBytes, errorBytes, receiptBytes, volumeBytes, volumeFreeBytes, indexBytes, full]
          properties:
            format: {type: integer}
            fileBytes: {$ref: "#/components/schemas/Count"}
            freeBytes: {type: integer, format: int64, description: Room within the file.}
            errorBytes: {type: integer, format: int64, description: What the error output takes of the file.}
            receiptBytes: {type: integer, format: int64, description: What the receipts take of the file.}
            volumeBytes: {type: integer, format: int64, description: The size of the volume.}
            volumeFreeBytes: {type: integer, format: int64, description: Room outside the file.}
            indexBytes: {type: integer, format: int64, description: The memory that grows with the keys.}
            full: {type: boolean, description: Whether the last write failed for lack of room.}
        evicted:
          type: object
          description: Error entries that were deleted before they expired, to make room for newer ones.
          required: [duplicates, invalid]
          properties:
            duplicates: {$ref: "#/components/schemas/Count"}
            invalid: {$ref: "#/components/schemas/Count"}
