// Lists the members of a struct for reports/base/json.h.
#pragma once

/// Each member is saved under its own name, in this order.
#define ASSAY_FIELDS(...) \
  static void fields(auto& self, auto&& field) { ASSAY_OWN_NAMES(__VA_ARGS__) }

/// For the body of a `fields` function in which some other key differs from its member.
#define ASSAY_OWN_NAMES(...) ASSAY_RESCAN(ASSAY_EACH_FIELD(__VA_ARGS__))

// A macro cannot call itself, so each scan unrolls one more member: about 40 in all.
#define ASSAY_EACH_FIELD(name, ...) \
  field(#name, self.name);          \
  __VA_OPT__(ASSAY_NEXT_FIELD ASSAY_PARENTHESES(__VA_ARGS__))
#define ASSAY_NEXT_FIELD() ASSAY_EACH_FIELD
#define ASSAY_PARENTHESES ()
#define ASSAY_RESCAN(...) ASSAY_RESCAN_13(ASSAY_RESCAN_13(ASSAY_RESCAN_13(__VA_ARGS__)))
#define ASSAY_RESCAN_13(...) ASSAY_RESCAN_4(ASSAY_RESCAN_4(ASSAY_RESCAN_4(__VA_ARGS__)))
#define ASSAY_RESCAN_4(...) ASSAY_RESCAN_1(ASSAY_RESCAN_1(ASSAY_RESCAN_1(__VA_ARGS__)))
#define ASSAY_RESCAN_1(...) __VA_ARGS__
