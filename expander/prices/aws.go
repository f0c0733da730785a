package prices

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/kubemoor/kubemoor/internal/jsonscan"
	"github.com/kubemoor/kubemoor/internal/textfile"
)

type spotEntry struct {
	AvailabilityZone, InstanceType, ProductDescription string
	SpotPrice                                          json.Number
	Timestamp                                          time.Time
}

// parseSpotHistory keeps the newest entry for each type, zone and OS. The history
// mixes in licensed Linuxes, which count only where plain Linux is not listed.
func parseSpotHistory(text []byte) (*table, error) {
	type dated struct {
		hourly float64
		plain  bool
		at     time.Time
	}
	newest := map[key]dated{}
	err := eachSpotEntry(text, func(e spotEntry) error {
		hourly, err := parseNumber(string(e.SpotPrice))
		if err != nil {
			return fmt.Errorf("SpotPrice %w", err)
		}
		if e.InstanceType == "" {
			return errors.New("the entry has no InstanceType")
		}
		k := key{instanceType: strings.ToLower(e.InstanceType), zone: strings.ToLower(e.AvailabilityZone), capacity: spot, os: "linux"}
		product := strings.ToLower(cmp.Or(e.ProductDescription, "Linux/UNIX"))
		if strings.HasPrefix(product, "windows") {
			k.os = "windows"
		}
		next := dated{hourly, strings.HasPrefix(product, k.os), e.Timestamp}
		if old, seen := newest[k]; !seen || next.plain && !old.plain || next.plain == old.plain && next.at.After(old.at) {
			newest[k] = next
		}
		if len(newest) > maxRows {
			return errTooManyRows
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if len(newest) == 0 {
		return nil, errors.New("there are no prices: JSON must have the SpotPriceHistory of aws ec2 describe-spot-price-history")
	}
	// Self-managed groups have no capacity label, and whoever gives spot prices runs spot.
	t := newTable(spot)
	for k, entry := range newest {
		t.add(row{k, entry.hourly})
	}
	return t, nil
}

// eachSpotEntry takes the command's output, or the bare list that --query gives.
func eachSpotEntry(text []byte, use func(spotEntry) error) (err error) {
	s := jsonscan.New(text)
	list := func() {
		s.Array(func() {
			data := s.Span(s.Skip)
			if err != nil || len(data) == 0 {
				return
			}
			var entry spotEntry
			if err = json.Unmarshal(data, &entry); err == nil {
				err = use(entry)
			}
			if err != nil {
				err = fmt.Errorf("line %d: %w", textfile.Line(text, int64(cap(text)-cap(data))), err)
			}
		})
	}
	if s.Peek() == '[' {
		list()
	} else {
		s.Object(func(name []byte) {
			if jsonscan.Is(name, "SpotPriceHistory") {
				list()
			} else {
				s.Skip()
			}
		})
	}
	if scanErr := s.Finish(); scanErr != nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(struct{}))); ok {
			return fmt.Errorf("line %d: %w", textfile.Line(text, syntax.Offset), syntax)
		}
		return scanErr
	}
	return err
}
