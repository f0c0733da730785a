// Package quantity parses Kubernetes quantities from people.
package quantity

import (
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
)

// shape needs a digit, which the real parser does not, and keeps out exponents
// such as 1e999999999, on which it and later arithmetic take hours.
var shape = regexp.MustCompile(`^[+-]?(\d{1,30}\.?\d{0,30}|\.\d{1,30})([A-Za-z]{0,2}|[eE][+-]?\d{1,2})$`)

// Parse is resource.ParseQuantity, with an error that says what is wanted.
func Parse(text string) (resource.Quantity, error) {
	if trimmed := strings.TrimSpace(text); shape.MatchString(trimmed) {
		if q, err := resource.ParseQuantity(trimmed); err == nil {
			return q, nil
		}
	}
	return resource.Quantity{}, fmt.Errorf("%.40q is not a quantity such as 250m, 2 or 512Mi", text)
}
