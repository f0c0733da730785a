package e2e

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubemoor/kubemoor/expander"
	"github.com/kubemoor/kubemoor/expander/expandertest"
	tc "github.com/kubemoor/kubemoor/internal/testing/e2e/testcluster"
	"github.com/kubemoor/kubemoor/internal/testing/samples"
	ca "github.com/kubemoor/kubemoor/internal/testing/testautoscaler"
)

// capped is the command line of a binary whose memory is limited as in its manifest. The
// kernel's cap counts address space that Go has given back, so it is a backstop at twice that.
func capped(t *testing.T, name string, mebibytes int) []string {
	backstop := fmt.Sprint("--data=", 2*mebibytes<<20)
	return []string{tc.Program(t, "prlimit"), backstop, "env", "GOMEMLIMIT=" + goMemLimit(t, name, mebibytes), tc.ReleaseBinary(t, name)}
}

// goMemLimit is that of the binary's manifest. The simulator has none, and gets 80% of its budget.
func goMemLimit(t *testing.T, name string, mebibytes int) string {
	if name == "simulator" {
		return fmt.Sprint(mebibytes*8/10, "MiB")
	}
	manifest, err := os.ReadFile(filepath.Join(tc.Root(), "examples", name, "deploy/deployment.yaml"))
	require.NoError(t, err)
	found := regexp.MustCompile(`GOMEMLIMIT, value: (\w+)`).FindSubmatch(manifest)
	require.NotNil(t, found, "the manifest of %s sets no GOMEMLIMIT", name)
	return string(found[1])
}

// startCapped runs a server that speaks TLS, and returns its URL.
func startCapped(t *testing.T, name string, mebibytes int, args ...string) (*tc.Process, string) {
	command := capped(t, name, mebibytes)
	address := tc.FreeAddress(t)
	health := tc.FreeAddress(t)
	p := tc.Run(t, command[0], slices.Concat(command[1:], args, []string{"--listen=" + address, "--http-listen=" + health})...)
	p.WaitForURL(t, "http://"+health+"/readyz")
	return p, "https://" + address
}

func assertPeak(t *testing.T, p *tc.Process, mebibytes int) {
	require.True(t, p.Running())
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID()))
	require.NoError(t, err)
	require.Contains(t, string(status), "VmHWM", "it has crashed")
	kiB, err := strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]))
	require.NoError(t, err)
	t.Logf("peak: %d of %d MiB", kiB>>10, mebibytes)
	assert.Less(t, kiB>>10, mebibytes)
}

// repeated streams head, so many parts, and tail, without holding them.
type repeated struct {
	head, part string
	count      int
	tail       string
}

func (r repeated) reader() (io.Reader, int64) {
	const batch = 1000
	parts := []io.Reader{strings.NewReader(r.head)}
	chunk := strings.Repeat(r.part, min(batch, r.count))
	for range r.count / batch {
		parts = append(parts, strings.NewReader(chunk))
	}
	return io.MultiReader(append(parts, strings.NewReader(chunk[:r.count%batch*len(r.part)]+r.tail))...), int64(len(r.head) + r.count*len(r.part) + len(r.tail))
}

type limitCase struct {
	name, request string
	body          repeated
	want          string
}

func fourAtOnce(do func()) {
	var group sync.WaitGroup
	for range 4 {
		group.Go(do)
	}
	group.Wait()
}

func tryLimits(t *testing.T, client *http.Client, url string, cases []limitCase) {
	for _, c := range cases {
		fourAtOnce(func() {
			method, path, _ := strings.Cut(c.request, " ")
			body, size := c.body.reader()
			req, _ := http.NewRequestWithContext(t.Context(), method, url+path, body)
			req.ContentLength = size
			req.Header = http.Header{"Content-Type": {"application/json"}, "Expect": {"100-continue"}}
			resp, err := client.Do(req)
			if assert.NoError(t, err, c.name) {
				start, _ := io.ReadAll(io.LimitReader(resp.Body, 500))
				_, _ = io.Copy(io.Discard, resp.Body)
				assert.NoError(t, resp.Body.Close())
				assert.Regexp(t, c.want, fmt.Sprint(resp.StatusCode, " ", string(start)), c.name)
			}
		})
	}
}

func TestLimitsUnderAMemoryCap(t *testing.T) {
	if !*release {
		t.Skip("it needs -release")
	}
	files := tc.NewTLS(t)
	client := files.Client()
	client.Transport.(*http.Transport).ExpectContinueTimeout = tc.Timeout
	serve := func(t *testing.T, name string, mebibytes int, args []string, cases ...limitCase) {
		p, url := startCapped(t, name, mebibytes, append(args, files.Flags()...)...)
		tryLimits(t, client, url, cases)
		assertPeak(t, p, mebibytes)
	}
	kilobyte := strings.Repeat("x", 1<<10)

	t.Run("extender", func(t *testing.T) {
		const filter, nodes = "POST /scheduler/predicates/always_true", `{"Pod":{},"Nodes":{"items":[`
		serve(t, "extender", 1024, nil,
			limitCase{"nearly the largest body", filter, repeated{nodes, `{"metadata":{"name":"n"},"x":"` + kilobyte + kilobyte + kilobyte + `"},`, 85_000, "{}]}}"}, `^200 {"Nodes"`},
			limitCase{"too large a body", filter, repeated{"", kilobyte, 257 << 10, ""}, "^413 "},
			limitCase{"too many nodes", filter, repeated{nodes, "{},", 50_000_000, "{}]}}"}, "^400 .*100000"},
			limitCase{"too many containers", filter, repeated{`{"Pod":{"spec":{"containers":[`, "{},", 2_000_000, "{}]}}}"}, "^400 .*objects"},
			limitCase{"too many victims", "POST /scheduler/preemption", repeated{`{"Pod":{},"NodeNameToVictims":{"n":{"Pods":[`, "{},", 20_000_000, "{}]}}}"}, "^400 .*objects"},
			limitCase{"too deep", filter, repeated{`{"x":`, "[", 50_000_000, ""}, "^400 .*nested"},
			limitCase{"a runaway quantity", filter, repeated{head: `{"Pod":{"spec":{"overhead":{"cpu":"1e-999999999"}}}}`}, "^400 .*exponent"},
		)
	})
	t.Run("webhook", func(t *testing.T) {
		const review = `{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","request":{"uid":"1","operation":"CREATE",` +
			`"kind":{"version":"v1","kind":"Pod"},"resource":{"version":"v1","resource":"pods"},"object":{"spec":{"containers":[`
		serve(t, "webhook", 512, nil,
			limitCase{"nearly the most objects", "POST /mutate", repeated{review, "{},", 99_000, "{}]}}}}"}, `^200 .*"allowed":true`},
			limitCase{"too many objects", "POST /mutate", repeated{review, "{},", 2_000_000, "{}]}}}}"}, "^400 .*objects"},
			limitCase{"too large a body", "POST /mutate", repeated{"", kilobyte, 9 << 10, ""}, "^413 "},
		)
	})
	t.Run("simulator", func(t *testing.T) {
		const pod = `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"p"},"spec":{"containers":[`
		bomb := "a: &a [x,x,x,x,x,x,x,x,x,x]\n"
		for c := 'b'; c < 'm'; c++ {
			bomb += fmt.Sprintf("%c: &%[1]c [%s]\n", c, strings.Repeat(fmt.Sprintf("*%c,", c-1), 10))
		}
		serve(t, "simulator", 1024, []string{"serve"},
			limitCase{"too large a body", "POST /api/objects", repeated{"", kilobyte, 257 << 10, ""}, "^413 "},
			limitCase{"too many containers", "POST /api/objects", repeated{pod, "{},", 2_000_000, "{}]}}"}, "^400 .*objects"},
			limitCase{"too many of them in copies", "POST /api/objects", repeated{`{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"name":"d"},` +
				`"spec":{"replicas":1000,"template":{"spec":{"containers":[`, "{},", 50_000, "{}]}}}}"}, "^400 .*objects"},
			limitCase{"aliases that multiply", "POST /api/objects", repeated{head: bomb}, "^400 "},
			limitCase{"an anchor with an odd name", "POST /api/objects", repeated{"kind: Pod\na: &- " + strings.Repeat(kilobyte, 100) + "\nb: [", "*-,", 30_000, "]"}, "^400 .*aliases"},
			limitCase{"aliases in a configuration", "PUT /api/config", repeated{head: bomb}, "^400 "},
			limitCase{"too large a configuration", "PUT /api/config", repeated{"", kilobyte, 2 << 10, ""}, "^400 .*larger"},
			limitCase{"too many objects in a snapshot", "PUT /api/snapshot", repeated{`{"pods":[`, "{},", 20_000_000, "{}]}"}, "^400 .*objects"},
			limitCase{"too many pods in a snapshot", "PUT /api/snapshot", repeated{`{"apiVersion":"kubemoor/v1","kind":"SimulatorSnapshot","pods":[`, "{},", 5_000_000, "{}]}"}, "^400 .*pods"},
		)
	})
	t.Run("expander", func(t *testing.T) {
		policy := tc.WriteFile(t, "policy.yaml", "apiVersion: kubemoor/v1\nkind: ExpanderPolicy\nsteps: [leastWaste: {}]")
		e := startExpander(t, capped(t, "expander", 1024), "--config="+policy)
		option := expandertest.Option("a", 1)
		for i := range 1000 {
			option.Pods = append(option.Pods, expander.Pods(samples.Pod(fmt.Sprint("pod-", i), "app"))...)
		}
		group := ca.New.Encode([]expander.Option{option})
		empty := ca.New.Encode([]expander.Option{{ID: "a"}})
		for _, c := range []struct {
			request []byte
			count   int
			want    string
		}{{group, 250 << 20 / len(group), "<nil>"}, {group, 257<<20/len(group) + 1, "larger than"}, {empty, 1_000_000, "10000 node groups"}} {
			request := bytes.Repeat(c.request, c.count)
			fourAtOnce(func() {
				_, err := ca.Ask(t.Context(), e.conn, request, tc.Timeout)
				assert.Contains(t, fmt.Sprint(err), c.want)
			})
		}
		assertPeak(t, e.Process, 1024)
	})
}
