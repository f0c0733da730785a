package agent

import (
	"math"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/kubemoor/kubemoor/internal/files/quantity"
	"github.com/kubemoor/kubemoor/internal/serving/httpbody"
)

var (
	idPattern     = regexp.MustCompile(`^[A-Za-z0-9._-]+$`)
	metricPattern = regexp.MustCompile(`^[^\p{Cc}]+$`) // no control characters
)

const maxName = 200

// values reads a call's form, and keeps the first error.
type values struct {
	form url.Values
	// optional is set for a change, in which a missing value stays as it was.
	optional bool
	// cutLong cuts a durationSec to the cap, and does not refuse it.
	cutLong bool
	err     error
}

func (v *values) fail(format string, args ...any) {
	if v.err == nil {
		v.err = httpbody.Errorf(http.StatusBadRequest, format, args...)
	}
}

// one finds the value that has either of two spellings.
func (v *values) one(names ...string) (name, text string) {
	for _, candidate := range names {
		for _, value := range v.form[candidate] {
			if name != "" && (name != candidate || text != value) {
				v.fail("give %s only once", strings.Join(names, " or "))
			}
			name = candidate
			text = value
		}
	}
	if name == "" && !v.optional {
		v.fail("%s is missing", strings.Join(names, " or "))
	}
	return name, strings.TrimSpace(text)
}

func (v *values) name(key string, pattern *regexp.Regexp, into *string) {
	if name, text := v.one(key); name != "" {
		*into = text
		if !pattern.MatchString(text) || len(text) > maxName {
			v.fail("%s=%.40q must match %s, in at most %d characters", key, text, pattern, maxName)
		}
	}
}

// whole reads the plain numbers of resource-consumer.
func (v *values) whole(name, text string, limit int64) int64 {
	n, err := strconv.ParseInt(text, 10, 64)
	switch {
	case n < 0:
		v.fail("%s=%.40s is negative", name, text)
	case n > limit:
		v.fail("%s=%.40s is past the cap of %d", name, text, limit)
	case err != nil:
		v.fail("%s=%.40q is not a whole number", name, text)
	}
	return n
}

func (v *values) amount(plain string, unit int64, spelled string, scale resource.Scale, limit int64, into *int64) {
	switch name, text := v.one(plain, spelled); name {
	case plain:
		*into = unit * v.whole(name, text, limit/unit)
	case spelled:
		q, err := quantity.Parse(text)
		switch {
		case err != nil:
			v.fail("%s=%v", name, err)
		case q.Sign() < 0:
			v.fail("%s=%s is negative", name, text)
		case q.Cmp(*resource.NewScaledQuantity(limit, scale)) > 0:
			v.fail("%s=%s is past the cap of %d %s", name, text, limit/unit, plain)
		case scale == 0 && strings.HasSuffix(text, "m"):
			v.fail("%s=%s is in thousandths of a byte; write %sMi", name, text, strings.TrimSuffix(text, "m"))
		default:
			*into = q.ScaledValue(scale)
		}
	}
}

// seconds reads a duration as resource-consumer does: a negative one is over at once.
func (v *values) seconds(name, text string, limit time.Duration) time.Duration {
	n, err := strconv.ParseInt(text, 10, 64)
	if err == nil && n < 0 {
		return 0
	}
	const longest = math.MaxInt64 / int64(time.Second) // past this, resource-consumer overflows
	if v.cutLong && err == nil && n <= longest {
		return min(time.Duration(n)*time.Second, limit)
	}
	return time.Duration(v.whole(name, text, int64(limit/time.Second))) * time.Second
}

func (v *values) deadline(limit time.Duration, into *time.Time) {
	switch name, text := v.one("durationSec", "duration"); name {
	case "durationSec":
		*into = time.Now().Add(v.seconds(name, text, limit))
	case "duration":
		d, err := time.ParseDuration(text)
		switch {
		case err != nil:
			v.fail("duration=%.40q is not a duration such as 90s or 5m", text)
		case d < 0:
			v.fail("duration=%.40s is negative", text)
		case d > limit:
			v.fail("duration=%.40s is past the cap of %s", text, limit)
		default:
			*into = time.Now().Add(d)
		}
	}
}

// delta may be negative, as in resource-consumer.
func (v *values) delta(into *float64) {
	if name, text := v.one("delta"); name != "" {
		var err error
		*into, err = strconv.ParseFloat(text, 64)
		if err != nil || math.IsNaN(*into) || math.Abs(*into) > 1e300 {
			v.fail("delta=%.40q is not a number within ±1e300", text)
		}
	}
}

// only refuses other names, where a misspelt one would otherwise stop everything or change nothing.
func (v *values) only(names ...string) {
	for name := range v.form {
		if !slices.Contains(names, name) {
			v.fail("%.40q is none of %s", name, strings.Join(names, ", "))
		}
	}
}

// read fills in a request of r's kind.
func (v *values) read(r *request, caps Options) error {
	var names []string
	switch r.kind {
	case kindCPU:
		names = []string{"millicores", "cpu"}
		v.amount(names[0], 1, names[1], resource.Milli, caps.MaxMillicores, &r.amount)
	case kindMemory:
		names = []string{"megabytes", "memory"}
		v.amount(names[0], mebibyte, names[1], 0, caps.MaxBytes, &r.amount)
	case kindMetric:
		names = []string{"metric", "delta"}
		v.name("metric", metricPattern, &r.metric)
		v.delta(&r.delta)
	}
	v.deadline(caps.MaxDuration, &r.deadline)
	if v.optional {
		v.only(append(names, "id", "duration", "durationSec")...)
	}
	return v.err
}
