package archext_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	extenderv1 "k8s.io/kube-scheduler/extender/v1"

	"github.com/kubemoor/kubemoor/arch"
	"github.com/kubemoor/kubemoor/arch/archext"
	"github.com/kubemoor/kubemoor/arch/archtest"
)

func post(handler http.Handler, path string, body io.Reader) string {
	w := httptest.NewRecorder()
	handler.ServeHTTP(w, httptest.NewRequest(http.MethodPost, path, body))
	return w.Body.String()
}

const (
	amd  = `{"metadata":{"name":"amd","labels":{"kubernetes.io/os":"linux","kubernetes.io/arch":"amd64"}}}`
	arm  = `{"metadata":{"name":"arm","labels":{"beta.kubernetes.io/arch":"arm64"}}}`
	bare = `{"metadata":{"name":"bare"}}`
)

func request(image string) io.Reader {
	return strings.NewReader(`{"pod":{"spec":{"containers":[{"image":"` + image + `"}]}},"nodes":{"items":[` + amd + `,` + arm + `,` + bare + `]}}`)
}

func preemption(image string) io.Reader {
	return strings.NewReader(`{"Pod":{"spec":{"containers":[{"image":"` + image + `"}]}},"NodeNameToMetaVictims":{
		"amd":{"Pods":[{"UID":"1"}]},"arm":{"Pods":[{"UID":"2"}],"NumPDBViolations":1},"stranger":{"Pods":[{"UID":"3"}]}}}`)
}

func TestRoutes(t *testing.T) {
	var images archtest.Resolver
	images.Set("arm", "linux/arm64")
	images.Set("multi", "linux/arm64", "linux/amd64")
	handler := newHandler(t, &images, arch.DeciderOptions{Prefer: []string{"arm64"}}, nil)
	armOnly := `{"Nodes":{"metadata":{},"items":[` + arm + `]},"NodeNames":null,"FailedNodes":{},"Error":"","FailedAndUnresolvableNodes":{
		"amd":"image \"arm\" supports linux/arm64; the node is linux/amd64",
		"bare":"image \"arm\" supports linux/arm64; the node has no kubernetes.io/arch label"}}`
	all := `{"Nodes":{"metadata":{},"items":[` + amd + `,` + arm + `,` + bare + `]},"NodeNames":null,"FailedNodes":{},"FailedAndUnresolvableNodes":{},"Error":""}`
	preferred := `[{"Host":"amd","Score":0},{"Host":"arm","Score":10},{"Host":"bare","Score":0}]`
	level := strings.Replace(preferred, "10", "0", 1)
	for _, c := range []struct{ route, image, want string }{
		{"predicates/arch", "arm", armOnly},
		{"predicates/filter_graviton2", "arm", armOnly},
		{"predicates/always_true", "arm", all},
		{"predicates/arch", "Not An Image", all},
		{"priorities/arch", "multi", preferred},
		{"priorities/prefer_graviton2", "multi", preferred},
		{"priorities/zero_score", "multi", level},
		{"priorities/arch", "missing", level},
	} {
		assert.JSONEq(t, c.want, post(handler, "/"+c.route, request(c.image)), "%s %s", c.route, c.image)
	}
	assert.JSONEq(t, `{"NodeNameToMetaVictims":{"arm":{"Pods":[{"UID":"2"}],"NumPDBViolations":1}}}`, post(handler, "/preemption", preemption("arm")))
	assert.Contains(t, post(handler, "/preemption", preemption("missing")), "stranger", "an unrestricted pod may preempt anywhere")
}

func TestASlowRegistryStallsTheSchedulerOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var images archtest.Resolver
		images.Stall()
		handler := newHandler(t, &images, arch.DeciderOptions{Patience: archext.DefaultPatience}, nil)
		began := time.Now()
		reasons := map[string]bool{}
		for attempt := range 3 {
			var result extenderv1.ExtenderFilterResult
			require.NoError(t, json.Unmarshal([]byte(post(handler, "/predicates/arch", request("slow"))), &result))
			assert.Empty(t, result.Error, "which would make the scheduler skip an ignorable extender")
			assert.Empty(t, result.Nodes.Items)
			assert.Len(t, result.FailedAndUnresolvableNodes, 3)
			assert.Contains(t, result.FailedAndUnresolvableNodes["arm"], `image "slow": look-up still running`)
			reasons[result.FailedAndUnresolvableNodes["arm"]] = true
			assert.Equal(t, 2*time.Second+time.Duration(attempt)*250*time.Millisecond, time.Since(began), "only an idle scheduler, which comes back at once, is slowed")
		}
		assert.Len(t, reasons, 3, "each new reason makes the scheduler try again")
		assert.JSONEq(t, `{"NodeNameToMetaVictims":{}}`, post(handler, "/preemption", preemption("slow")))
		time.Sleep(14 * time.Second)
		assert.Contains(t, post(handler, "/predicates/arch", request("slow")), amd+","+arm, "the image now counts as unknown")
	})
}

func TestAFailingRegistryHoldsPodsBackForALimitedTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var images archtest.Resolver
		images.Set("arm", "linux/arm64")
		handler := newHandler(t, &images, arch.DeciderOptions{Patience: archext.DefaultPatience, RetryFor: 15 * time.Second}, nil)
		images.Fail(arch.ErrUnavailable)
		assert.Contains(t, post(handler, "/predicates/arch", request("arm")), `"items":[]`)
		time.Sleep(14 * time.Second)
		assert.Contains(t, post(handler, "/predicates/arch", request("arm")), `"items":[]`)
		time.Sleep(time.Second)
		assert.Contains(t, post(handler, "/predicates/arch", request("arm")), amd+","+arm, "the image now counts as unknown")
		images.Fail(nil)
		time.Sleep(10 * time.Second)
		assert.Contains(t, post(handler, "/predicates/arch", request("arm")), `"items":[`+arm+`]`)
	})
}
