package testautoscaler

import (
	"bytes"
	"compress/gzip"
	"encoding/gob"
	"errors"
	"os"
)

// Recording is one run of a real autoscaler on a [Backlog], with the shipped policy.
type Recording struct {
	Backlog string
	// Repository is where the pods' images were.
	Repository string
	Exchanges  []Exchange
	// Hourly is the cost of the nodes that it bought.
	Hourly float64
}

// Exchange is a request as it came over the wire, and the IDs in the reply.
type Exchange struct {
	Request []byte
	Best    []string
}

// WriteRecordings stores recordings as compressed gob, which keeps their repeats compressible.
func WriteRecordings(path string, recordings []Recording) error {
	var out bytes.Buffer
	w, _ := gzip.NewWriterLevel(&out, gzip.BestCompression) // the level is valid
	if err := errors.Join(gob.NewEncoder(w).Encode(recordings), w.Close()); err != nil {
		return err
	}
	return os.WriteFile(path, out.Bytes(), 0o600)
}

// ReadRecordings reads what [WriteRecordings] wrote.
func ReadRecordings(path string) ([]Recording, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	r, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	var recordings []Recording
	err = gob.NewDecoder(r).Decode(&recordings)
	return recordings, err
}

// Recorded are the backlogs that a real autoscaler is run on.
func Recorded() []Backlog {
	backlogs := Samples()
	for seed := range uint64(6) {
		backlogs = append(backlogs, RandomBacklog(seed+1))
	}
	return backlogs
}
