package reload_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/kubemoor/kubemoor/internal/files/reload"
)

func TestOnlyNewsIsReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		readings := []string{"same", "new", "broken", "broken", "gone", "same", "same", "cancelled"}
		var reports []string
		began := time.Now()
		reload.Loop{
			Wait: func(failing bool) time.Duration {
				if failing {
					return time.Second
				}
				return time.Minute
			},
			Read: func(context.Context) (bool, error) {
				reading := readings[0]
				readings = readings[1:]
				if len(readings) == 0 {
					cancel()
				}
				if reading == "same" || reading == "new" {
					return reading == "new", nil
				}
				return false, errors.New(reading)
			},
			OnGood: func() { reports = append(reports, fmt.Sprint("good at ", time.Since(began))) },
			OnBad:  func(err error) { reports = append(reports, err.Error()) },
		}.Run(ctx)
		assert.Equal(t, []string{"good at 2m0s", "broken", "gone", "good at 3m3s"}, reports)
	})
}
