/* Python's arithmetic, for the conditions of users' rules. */
#define KERNTUNE_WORD_ 1e290
#define KERNTUNE_UNDEFINED_ 1e305

enum {
    KERNTUNE_Add_, KERNTUNE_Subtract_, KERNTUNE_Multiply_, KERNTUNE_Divide_, KERNTUNE_FloorDivide_,
    KERNTUNE_Modulo_, KERNTUNE_Power_, KERNTUNE_Min_, KERNTUNE_Max_, KERNTUNE_Less_, KERNTUNE_LessOrEqual_,
    KERNTUNE_Greater_, KERNTUNE_GreaterOrEqual_, KERNTUNE_Equal_, KERNTUNE_NotEqual_, KERNTUNE_And_, KERNTUNE_Or_,
    KERNTUNE_Logarithm_, KERNTUNE_RoundTo_,
    /* Of two integers. */
    KERNTUNE_BitAnd_, KERNTUNE_BitOr_, KERNTUNE_BitXor_, KERNTUNE_ShiftLeft_, KERNTUNE_ShiftRight_, KERNTUNE_Gcd_,
    KERNTUNE_Lcm_,
    /* Of one value. */
    KERNTUNE_Not_, KERNTUNE_Truth_, KERNTUNE_Abs_, KERNTUNE_ToFloat_, KERNTUNE_Truncate_, KERNTUNE_Floor_,
    KERNTUNE_Ceiling_, KERNTUNE_Round_, KERNTUNE_IsWhole_, KERNTUNE_WholeRoot_, KERNTUNE_BitLength_,
    KERNTUNE_BitCount_, KERNTUNE_Root_, KERNTUNE_Exp_, KERNTUNE_Log_, KERNTUNE_Log2_, KERNTUNE_Log10_
};

static inline double kerntune_choose_(double test, double then, double otherwise) {
    if (test == KERNTUNE_UNDEFINED_) return test;
    return test != 0 && test != KERNTUNE_WORD_ ? then : otherwise; /* the first word is the empty one */
}

static inline double kerntune_call_(int op, double a) {
    double count = 0;
    if (op == KERNTUNE_Not_) return kerntune_choose_(a, 0, 1);
    if (op == KERNTUNE_Truth_) return kerntune_choose_(a, 1, 0);
    if (a >= KERNTUNE_WORD_) return KERNTUNE_UNDEFINED_;
    switch (op) {
    case KERNTUNE_Abs_: return fabs(a);
    case KERNTUNE_ToFloat_: return a;
    case KERNTUNE_Truncate_: return trunc(a);
    case KERNTUNE_Floor_: return floor(a);
    case KERNTUNE_Ceiling_: return ceil(a);
    case KERNTUNE_Round_: return nearbyint(a);
    case KERNTUNE_IsWhole_: return a == floor(a);
    case KERNTUNE_Root_: return a < 0 ? KERNTUNE_UNDEFINED_ : sqrt(a);
    case KERNTUNE_Exp_: return a > 709.78 ? KERNTUNE_UNDEFINED_ : fmin(exp(a), KERNTUNE_WORD_ / 2);
    case KERNTUNE_Log_: return a <= 0 ? KERNTUNE_UNDEFINED_ : log(a);
    case KERNTUNE_Log2_: return a <= 0 ? KERNTUNE_UNDEFINED_ : log2(a);
    case KERNTUNE_Log10_: return a <= 0 ? KERNTUNE_UNDEFINED_ : log10(a);
    }
    if (a != floor(a)) return KERNTUNE_UNDEFINED_;
    if (op == KERNTUNE_WholeRoot_) return a < 0 ? KERNTUNE_UNDEFINED_ : floor(sqrt(a));
    for (a = fabs(a); a > 0; a = floor(a / 2)) count += op == KERNTUNE_BitLength_ ? 1 : fmod(a, 2);
    return count;
}

static inline double kerntune_on_integers_(int op, double a, double b) {
    double divisor = fabs(a), rest = fabs(b);
    if (a != floor(a) || b != floor(b) || fmax(divisor, rest) > 9e18) return KERNTUNE_UNDEFINED_;
    switch (op) {
    case KERNTUNE_BitAnd_: return (double)((long long)a & (long long)b);
    case KERNTUNE_BitOr_: return (double)((long long)a | (long long)b);
    case KERNTUNE_BitXor_: return (double)((long long)a ^ (long long)b);
    case KERNTUNE_ShiftLeft_: return b < 0 ? KERNTUNE_UNDEFINED_ : ldexp(a, (int)fmin(b, 880));
    case KERNTUNE_ShiftRight_: return b < 0 ? KERNTUNE_UNDEFINED_ : floor(ldexp(a, -(int)fmin(b, 64)));
    }
    while (rest != 0) {
        double next = fmod(divisor, rest);
        divisor = rest, rest = next;
    }
    return op == KERNTUNE_Gcd_ || divisor == 0 ? divisor : fabs(a / divisor * b);
}

/* Printing rounds the exact value, as Python does; scaling by a power of ten would not. */
static inline double kerntune_round_to_(double a, double digits) {
    char text[400];
    double unit = pow(10, fmin(fabs(digits), 300));
    if (digits != floor(digits)) return KERNTUNE_UNDEFINED_;
    if (digits < 0) return nearbyint(a / unit) * unit;
    return digits > 60 || snprintf(text, sizeof text, "%.*f", (int)digits, a) < 0 ? a : strtod(text, NULL);
}

static inline double kerntune_apply_(int op, double a, double b) {
    double rest;
    if (op == KERNTUNE_And_) return kerntune_choose_(a, b, a);
    if (op == KERNTUNE_Or_) return kerntune_choose_(a, a, b);
    if (a == KERNTUNE_UNDEFINED_ || b == KERNTUNE_UNDEFINED_) return KERNTUNE_UNDEFINED_;
    if (op == KERNTUNE_Equal_) return a == b;
    if (op == KERNTUNE_NotEqual_) return a != b;
    if (a >= KERNTUNE_WORD_ || b >= KERNTUNE_WORD_) return KERNTUNE_UNDEFINED_;
    if (op >= KERNTUNE_BitAnd_) return kerntune_on_integers_(op, a, b);
    switch (op) {
    case KERNTUNE_Add_: return a + b;
    case KERNTUNE_Subtract_: return a - b;
    case KERNTUNE_Multiply_: return a * b;
    case KERNTUNE_Min_: return b < a ? b : a;
    case KERNTUNE_Max_: return b > a ? b : a;
    case KERNTUNE_Less_: return a < b;
    case KERNTUNE_LessOrEqual_: return a <= b;
    case KERNTUNE_Greater_: return a > b;
    case KERNTUNE_GreaterOrEqual_: return a >= b;
    case KERNTUNE_Logarithm_: return a <= 0 || b <= 0 || b == 1 ? KERNTUNE_UNDEFINED_ : log(a) / log(b);
    case KERNTUNE_RoundTo_: return kerntune_round_to_(a, b);
    case KERNTUNE_Power_:
        if ((a == 0 && b < 0) || (a < 0 && b != floor(b))) return KERNTUNE_UNDEFINED_;
        return fmin(pow(a, b), KERNTUNE_WORD_ / 2);
    }
    if (b == 0) return KERNTUNE_UNDEFINED_;
    if (op == KERNTUNE_Divide_) return a / b;
    rest = fmod(a, b);
    if (rest != 0 && (rest < 0) != (b < 0)) rest += b;
    return op == KERNTUNE_Modulo_ ? rest : round((a - rest) / b);
}
