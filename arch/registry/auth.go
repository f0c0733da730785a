package registry

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/kubemoor/kubemoor/arch"
)

// maxTokenBytes bounds what a session holds; tokens with a certificate chain take about 3 KiB.
const maxTokenBytes = 16 << 10

var (
	bearerChallenge = regexp.MustCompile(`(?i)(?:^|,)\s*bearer\s+(.*)`)
	challengeParam  = regexp.MustCompile(`(\w+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]*))`)
)

// defaultTokenLife is the token specification's, for a reply without expires_in.
const defaultTokenLife = time.Minute

// grant is how to be let in. The zero value sends no Authorization header.
type grant struct {
	// direct sends the credential itself. It is not copied here, so that sessions stay small.
	direct bool
	// token came from a realm, and is of no use after expires.
	token   string
	expires time.Time
}

func (g grant) header(c arch.Credential) string {
	switch {
	case g.token != "":
		return "Bearer " + g.token
	case !g.direct:
		return ""
	case c.RegistryToken != "":
		return "Bearer " + c.RegistryToken
	}
	return basic(c)
}

func (g grant) expired() bool { return g.token != "" && !time.Now().Before(g.expires) }

// answer meets the challenge of a 401.
func (s *session) answer(ctx context.Context, refusal reply, c arch.Credential) (grant, error) {
	if c.RegistryToken != "" {
		return grant{direct: true}, nil
	}
	for _, header := range refusal.header.Values("WWW-Authenticate") {
		if m := bearerChallenge.FindStringSubmatch(header); m != nil {
			return s.token(ctx, parameters(m[1]), c)
		}
	}
	if basic(c) != "" {
		return grant{direct: true}, nil
	}
	return grant{}, s.denied()
}

func parameters(challenge string) map[string]string {
	params := map[string]string{}
	for _, m := range challengeParam.FindAllStringSubmatch(challenge, 16) {
		// A later realm belongs to another challenge in the same header.
		if name := strings.ToLower(m[1]); params[name] == "" {
			params[name] = strings.ReplaceAll(m[2], `\`, "") + m[3]
		}
	}
	return params
}

func basic(c arch.Credential) string {
	if c.Username == "" && c.Password == "" {
		return ""
	}
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(c.Username+":"+c.Password))
}

// token asks the challenge's realm for a bearer token.
func (s *session) token(ctx context.Context, challenge map[string]string, c arch.Credential) (grant, error) {
	realm, err := url.Parse(challenge["realm"])
	if err != nil || realm.Host == "" {
		return grant{}, fmt.Errorf("%w: %s names no usable token realm", arch.ErrUnavailable, s.host)
	}
	values := realm.Query()
	values.Set("scope", cmp.Or(challenge["scope"], "repository:"+s.repository+":pull"))
	if service := challenge["service"]; service != "" {
		values.Set("service", service)
	}
	req := request{method: http.MethodGet, target: realm, limit: smallBodyBytes}
	if c.IdentityToken != "" {
		values.Set("grant_type", "refresh_token")
		values.Set("refresh_token", c.IdentityToken)
		values.Set("client_id", "kubemoor")
		req.method = http.MethodPost
		req.form = values
	} else {
		realm.RawQuery = values.Encode()
		req.authorization = basic(c)
	}
	asked := time.Now()
	r, err := s.client.send(ctx, req)
	if err != nil {
		return grant{}, err
	}
	defer r.release()
	if r.status == http.StatusBadRequest { // OAuth's answer to a bad grant
		return grant{}, s.denied()
	}
	if err := s.check(r); err != nil {
		return grant{}, err
	}
	token, life := parseToken(r.body)
	if token == "" || len(token) > maxTokenBytes {
		return grant{}, fmt.Errorf("%w: the token realm of %s sent no usable token", arch.ErrUnavailable, s.host)
	}
	// The margin keeps a token from expiring on its way to the registry.
	return grant{token: token, expires: asked.Add(life - life/10)}, nil
}

func parseToken(text []byte) (token string, life time.Duration) {
	var body struct {
		Token       string `json:"token"`
		AccessToken string `json:"access_token"`
		// Some realms send the number as a string.
		ExpiresIn json.RawMessage `json:"expires_in"`
	}
	if err := json.Unmarshal(text, &body); err != nil {
		return "", 0
	}
	life = defaultTokenLife
	seconds, err := strconv.ParseFloat(strings.Trim(string(body.ExpiresIn), `"`), 64)
	if err == nil && seconds > 0 {
		life = time.Duration(min(seconds, 24*60*60) * float64(time.Second))
	}
	return cmp.Or(body.AccessToken, body.Token), life
}
