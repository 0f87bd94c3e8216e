package store

import bolt "go.etcd.io/bbolt"

func journalAddress(sequence uint64) address { return address{kind: kindJournal, id: sequence} }

// appendJournal stores a commit's entries as one block, in the order written.
func appendJournal(tx *bolt.Tx, next *head, items []item) error {
	journal := tx.Bucket(journalBucket)
	journal.FillPercent = 1
	packing := packingOf(items)
	sequence := next.JournalEnd
	next.JournalEnd++
	return journal.Put(uint64Key(sequence), seal(packing.encodeBlock(items), journalAddress(sequence)))
}

// trimJournal deletes the commits before end.
func trimJournal(tx *bolt.Tx, next *head, end uint64) error {
	journal := tx.Bucket(journalBucket)
	for ; next.JournalStart < end; next.JournalStart++ {
		if err := journal.Delete(uint64Key(next.JournalStart)); err != nil {
			return err
		}
	}
	return nil
}

// replayJournal fills a table with the commits that the head says there are.
func replayJournal(tx *bolt.Tx, h head, into *table) error {
	journal := tx.Bucket(journalBucket)
	for sequence := h.JournalStart; sequence < h.JournalEnd; sequence++ {
		data, err := unseal(journal.Get(uint64Key(sequence)), journalAddress(sequence))
		if err != nil {
			return err
		}
		block := decodeBlock(data)
		for i := range block.len() {
			item := block.item(i)
			into.entries[item.key] = item.stamps
		}
		into.written += block.len()
	}
	return nil
}
