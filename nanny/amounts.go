package nanny

import (
	"cmp"
	"math/big"

	"gopkg.in/inf.v0"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

func exact(q resource.Quantity) *big.Rat {
	r, _ := new(big.Rat).SetString(q.AsDec().String()) // a decimal always parses
	return r
}

// digits is how many decimals a resource's unit has: millicores, and whole bytes.
func digits(name v1.ResourceName) inf.Scale {
	if name == v1.ResourceCPU {
		return 3
	}
	return 0
}

// toUnits rounds up.
func toUnits(name v1.ResourceName, amount *big.Rat) *big.Int {
	perWhole := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(digits(name))), nil)
	negated := new(big.Rat).Mul(amount, new(big.Rat).SetInt(perWhole.Neg(perWhole)))
	return new(big.Int).Neg(floor(negated))
}

func floor(r *big.Rat) *big.Int { return new(big.Int).Div(r.Num(), r.Denom()) }

func fromUnits(name v1.ResourceName, units *big.Int, format resource.Format) resource.Quantity {
	if !units.IsInt64() { // which the other formats would cap or misprint
		return *resource.NewDecimalQuantity(*inf.NewDecBig(units, digits(name)), resource.DecimalExponent)
	}
	q := resource.NewScaledQuantity(units.Int64(), resource.Scale(-digits(name)))
	q.Format = cmp.Or(format, resource.DecimalSI)
	return *q
}

// storable rounds up, so that the API server stores the quantity as it is.
func storable(name v1.ResourceName, amount *big.Rat, format resource.Format) resource.Quantity {
	return fromUnits(name, toUnits(name, amount), format)
}

// percent gives that many hundredths of q.
func percent(q resource.Quantity, hundredths int) *big.Rat {
	r := exact(q)
	return r.Mul(r, big.NewRat(int64(hundredths), 100))
}

// amounts are one resource's request and limit. Nil is one that is absent, or not managed.
type amounts [2]*resource.Quantity

const request, limit = 0, 1

func amountsOf(r *v1.ResourceRequirements, name v1.ResourceName) (a amounts) {
	for i, list := range []v1.ResourceList{r.Requests, r.Limits} {
		if q, ok := list[name]; ok {
			a[i] = &q
		}
	}
	return a
}

// put stores the amounts that are there in r.
func (a amounts) put(r *v1.ResourceRequirements, name v1.ResourceName) {
	for i, list := range []*v1.ResourceList{&r.Requests, &r.Limits} {
		if a[i] == nil {
			continue
		}
		if *list == nil {
			*list = v1.ResourceList{}
		}
		(*list)[name] = *a[i]
	}
}
