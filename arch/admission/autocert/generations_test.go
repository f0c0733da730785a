package autocert

import (
	"crypto/x509"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubemoor/kubemoor/internal/serving/certs"
)

func TestWhatIsServedIsTrustedLongBeforeAndAfter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const validity = 100 * time.Hour
		hosts := []string{"webhook.ns.svc"}
		data := map[string][]byte{"theirs": []byte("kept"), "1.ca.crt": []byte("broken")}
		var history []generations
		served := map[string]bool{}
		for range 60 {
			all, err := load(data, hosts).renewed(validity, hosts)
			require.NoError(t, err)
			data = all.store(data)
			history = append(history, all)
			served[all.serving(validity).Leaf.SerialNumber.String()] = true
			// A replica, or the API server, may be up to two rounds behind.
			behind := history[max(0, len(history)-3)]
			for _, c := range [][2]generations{{all, behind}, {behind, all}} {
				_, err := c[0].serving(validity).Leaf.Verify(x509.VerifyOptions{DNSName: hosts[0], Roots: certs.Pair{Cert: c[1].bundle()}.Pool()})
				require.NoError(t, err)
			}
			time.Sleep(validity / 20)
		}
		assert.Len(t, served, 6)
		assert.Len(t, data, 7, "two generations, and the key that is not ours")
		assert.Empty(t, load(data, []string{"other.ns.svc"}))
	})
}
