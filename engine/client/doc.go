// Package client sends records to a meter, which is a running streaming Deduplicator, and
// manages the records that it rejects. It retries in such a way that no record is lost or
// counted twice. It depends on no module outside the standard library.
//
//	meter := client.Client{URL: "http://api-calls:8080", Token: token}
//	answer, err := meter.Send(ctx, client.Batch{Body: jsonLines})
//
// A [Client] needs no constructor and no closing.
//
// # Verdicts
//
// The meter accepts the first record that arrives with a given key, and rejects later
// ones as duplicates. A rejected record is not an error. The [Answer] counts the records
// and lists the rejected ones, each with its position in the batch and a code: DUPLICATE,
// or why it is invalid, such as MISSING_FIELD. Every record that is not listed was
// accepted. Log [Answer.Warnings] too.
//
// A Kafka meter deduplicates only after it has responded. Its Answer lists the invalid
// records, and counts the others as [Answer.Queued], duplicates included. So never bill
// queued records yourself. [Batch.NeedsVerdicts] makes sure that you get none.
//
// # Retries
//
// A call retries after a network error, and after the statuses 408, 429 and 5xx. It waits
// with exponential backoff and honours Retry-After. There is no limit on attempts, so set
// [Client.Timeout] or give the context a deadline. Any other status fails the call at once
// with an error that wraps a [*StatusError]. An untrusted certificate, or a response from
// something other than a meter, also fails it at once.
//
// All attempts to send a batch carry the same Idempotency-Key header. For 24 hours the meter
// answers a repeat of that request with the verdicts that it gave the first time. So if
// an answer is lost, the retry does not report the batch's records as duplicates of
// themselves. A Kafka meter queues the records again instead, and then drops them as duplicates.
//
// If the context ends or your process crashes during a call, the meter may or may not
// have accepted the batch. Sending it again never lets a duplicate through within the
// rule's window. To also get the original verdicts, store a [NewKey] with the body before
// the first call, and pass it as [Batch.Key] each time.
//
// # The error output
//
// The meter keeps an entry for each record that it rejected or could not deliver.
// [Client.Errors] lists them, [Client.Replay] has the meter process them again, and
// [Client.Dismiss] removes them. A read token is enough to list them, and the others need an admin token.
//
// Replay and Dismiss are safe to retry, because each entry is resolved only once. But if a
// response is lost, the counts cover only the last attempt. [Resolution.Retried] says
// when that may have happened.
//
// # Proving the bill
//
// [Client.Explain] says what has become of one event. [Client.Ledger] returns the counts and
// totals for each day, group and verdict, and [Client.ExportLedger] copies them as JSON or CSV.
// All three need a read or admin token.
//
// # Other calls
//
// [Client.Stats] returns the meter's totals, which account for every accepted record.
// [Client.Lookup] returns the verdicts without storing anything. [Client.Remember] and
// [Client.Forget] add and remove keys, and need the admin token.
package client
