package celrule

import (
	"fmt"
	"maps"
	"reflect"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/cost"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	v1 "k8s.io/api/core/v1"
)

// ordinaryPods is the size at which an expression's cost is estimated.
const ordinaryPods = 1000

// ordinarySizes takes every other list, map or string to have 10 parts.
type ordinarySizes struct{}

func (ordinarySizes) EstimateSize(element cost.AstNode) *cost.SizeEstimate {
	if path := element.Path(); len(path) == 1 && path[0] == "pods" {
		return &cost.SizeEstimate{Max: ordinaryPods}
	}
	return &cost.SizeEstimate{Max: 10}
}

func (ordinarySizes) EstimateCallCost(string, string, *cost.AstNode, []cost.AstNode) *cost.CallEstimate {
	return nil
}

// checkFields finds misspelt fields, which CEL's checker cannot see in a map and
// which would make the rule fail, and so pass, on every option.
func checkFields(checked *cel.Ast) error {
	c := fieldChecker{source: checked.NativeRep().SourceInfo()}
	c.typeOf(checked.NativeRep().Expr(), scope{"node": reflect.TypeFor[v1.Node](), "pods": reflect.TypeFor[[]v1.Pod]()})
	return c.err
}

// scope has the Go types behind variables. Nil is a type that is not followed.
type scope map[string]reflect.Type

type fieldChecker struct {
	source *ast.SourceInfo
	err    error
}

func (c *fieldChecker) typeOf(e ast.Expr, s scope) reflect.Type {
	switch e.Kind() {
	case ast.IdentKind:
		return s[e.AsIdent()]
	case ast.SelectKind:
		return c.field(e, c.typeOf(e.AsSelect().Operand(), s), e.AsSelect().FieldName())
	case ast.CallKind:
		return c.call(e, s)
	case ast.ListKind:
		for _, element := range e.AsList().Elements() {
			c.typeOf(element, s)
		}
	case ast.ComprehensionKind:
		loop := e.AsComprehension()
		inner := maps.Clone(s)
		inner[loop.IterVar()] = nil
		if over := c.typeOf(loop.IterRange(), s); over != nil && over.Kind() == reflect.Slice {
			inner[loop.IterVar()] = over.Elem()
		}
		c.typeOf(loop.LoopStep(), inner)
	}
	return nil
}

func (c *fieldChecker) call(e ast.Expr, s scope) reflect.Type {
	call := e.AsCall()
	if call.IsMemberFunction() {
		c.typeOf(call.Target(), s)
	}
	var first reflect.Type
	for i, arg := range call.Args() {
		t := c.typeOf(arg, s)
		if i == 0 {
			first = t
		}
	}
	switch call.FunctionName() {
	case operators.Index, operators.OptIndex, operators.OptSelect:
		if name, ok := call.Args()[1].AsLiteral().(types.String); ok {
			return c.field(e, first, string(name))
		} else if first != nil && first.Kind() == reflect.Slice {
			return first.Elem()
		}
	}
	return nil
}

func (c *fieldChecker) field(e ast.Expr, of reflect.Type, name string) reflect.Type {
	if of != nil && of.Kind() == reflect.Pointer {
		of = of.Elem()
	}
	if of == nil || of.Kind() != reflect.Struct {
		return nil
	}
	for _, f := range reflect.VisibleFields(of) {
		// Fields of an embedded struct that has a name of its own, as metadata has, are not promoted in YAML.
		promoted := len(f.Index) == 1 || jsonName(of.Field(f.Index[0])) == ""
		if promoted && jsonName(f) == name {
			return f.Type
		}
	}
	if c.err == nil {
		c.err = fmt.Errorf("column %d of the expression: a %s has no field %q", c.source.GetStartLocation(e.ID()).Column()+1, of.Name(), name)
	}
	return nil
}

func jsonName(f reflect.StructField) string {
	name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
	return name
}

func judgesSize(checked *cel.Ast) bool {
	isVariable := func(e ast.Expr, name string) bool { return e.Kind() == ast.IdentKind && e.AsIdent() == name }
	found := ast.MatchDescendants(ast.NavigateAST(checked.NativeRep()), func(e ast.NavigableExpr) bool {
		if !isVariable(e, "pods") {
			return isVariable(e, "nodeCount")
		}
		parent, ok := e.Parent()
		return ok && parent.Kind() == ast.CallKind && parent.AsCall().FunctionName() == "size"
	})
	return len(found) > 0
}
