package registry_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kubemoor/kubemoor/arch"
	"github.com/kubemoor/kubemoor/arch/registry"
	"github.com/kubemoor/kubemoor/arch/registry/registrytest"
)

func TestATokenIsNotSentAfterItExpires(t *testing.T) {
	for expiresIn, life := range map[string]time.Duration{``: time.Minute, `,"expires_in":300`: 5 * time.Minute, `,"expires_in":"20"`: 20 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			tokens := 0
			client := inMemory(t, registry.Options{}, func(w http.ResponseWriter, r *http.Request) {
				switch {
				case r.URL.Path == "/token":
					tokens++
					_, _ = fmt.Fprintf(w, `{"token":"t"%s}`, expiresIn)
				case r.Header.Get("Authorization") == "":
					w.Header().Set("WWW-Authenticate", `Bearer realm="http://r.example/token"`)
					w.WriteHeader(http.StatusUnauthorized)
				default:
					serveIndex(w)
				}
			})
			for _, step := range []struct {
				wait   time.Duration
				tokens int
			}{{0, 1}, {life * 8 / 10, 1}, {life * 2 / 10, 2}} {
				time.Sleep(step.wait)
				_, err := client.Resolve(t.Context(), arch.Request{Image: "r.example/app"})
				require.NoError(t, err)
				assert.Equal(t, step.tokens, tokens, expiresIn)
			}
		})
	}
}

func TestATokenThatIsRefusedWithoutAChallengeIsRenewedOnce(t *testing.T) {
	const get = "GET /v2/app/manifests/latest"
	for _, status := range []int{http.StatusBadRequest, http.StatusForbidden} {
		f := start(t, registrytest.Options{Bearer: true})
		_, err := f.Push(t.Context(), "app", "linux/arm64")
		require.NoError(t, err)
		_, err = f.resolve("app")
		require.NoError(t, err)

		f.SetFault(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
			f.SetFault(nil)
			w.WriteHeader(status)
		})
		f.TakeRequests()
		_, err = f.resolve("app")
		require.NoError(t, err)
		assert.Equal(t, []string{get, get, "GET /token", get}, f.TakeRequests())

		f.SetFault(registrytest.Status(status))
		_, err = f.resolve("app")
		require.Error(t, err)
		assert.Equal(t, []string{get, get}, f.TakeRequests())
	}
}

func TestTheNextCredentialIsTriedAfterAnyAnswer(t *testing.T) {
	wrong := arch.Credential{Username: "old", Password: "revoked"}
	for name, fault := range map[string]registrytest.Fault{
		"400": registrytest.Status(400), "412": registrytest.Status(412), "500": registrytest.Status(500), "a web page": registrytest.Garbage,
	} {
		for _, bearer := range []bool{true, false} {
			f := start(t, registrytest.Options{Bearer: bearer, Username: login.Username, Password: login.Password})
			f.single("app", "linux/arm64")
			f.SetFault(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
				if user, _, _ := r.BasicAuth(); user == wrong.Username {
					fault(w, r, next)
					return
				}
				next.ServeHTTP(w, r)
			})
			_, err := f.resolve("app", wrong, login)
			assert.NoError(t, err, name)
		}
	}
}

func TestTroubleWithOneCredentialOutweighsTheOthersRefusals(t *testing.T) {
	f := start(t, registrytest.Options{Username: login.Username, Password: login.Password})
	f.SetFault(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.HasPrefix(r.Header.Get("Authorization"), "Basic") {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		next.ServeHTTP(w, r)
	})
	_, err := f.resolve("app", login)
	assert.True(t, arch.Temporary(err), err)
}

func TestAPasswordBesideAnIdentityTokenIsTried(t *testing.T) {
	f := start(t, registrytest.Options{Bearer: true, Username: login.Username, Password: login.Password})
	f.single("app", "linux/arm64")
	both := login
	both.IdentityToken = "expired"
	_, err := f.resolve("app", both)
	assert.NoError(t, err)
}
