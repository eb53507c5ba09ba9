// kind: compute
// A colour-cycling chandelier fades its bulbs round the hue wheel and meters the light on a table.
integer ROUNDS = 20000;

vector TABLE = <0.5, -0.25, 0.75>;
vector LUMA = <0.2126, 0.7152, 0.0722>;
float FADE = 0.25;

float clamp(float v, float low, float high)
{
    if (v < low) return low;
    if (v > high) return high;
    return v;
}

vector hsv2rgb(float h, float s, float v)
{
    h = (h - llFloor(h)) * 6.0;
    integer sector = (integer)h;
    float f = h - sector;
    float p = v * (1.0 - s);
    float q = v * (1.0 - s * f);
    float t = v * (1.0 - s * (1.0 - f));
    if (sector == 0) return <v, t, p>;
    else if (sector == 1) return <q, v, p>;
    else if (sector == 2) return <p, v, t>;
    else if (sector == 3) return <p, q, v>;
    else if (sector == 4) return <t, p, v>;
    return <v, p, q>;
}

// How much of a bulb's light lands on the table.
float reach(vector bulb)
{
    vector ray = bulb - TABLE;
    float dist = llVecMag(ray);
    return clamp(ray.z / dist, 0.0, 1.0) / (1.0 + 0.25 * dist * dist);
}

default
{
    state_entry()
    {
        integer sum;
        integer r;
        for (r = 0; r < ROUNDS; r++)
        {
            integer preset = r % 9;
            vector lit = ZERO_VECTOR;
            float glow = 0.0;
            integer bulb;
            for (bulb = 0; bulb < 12; bulb++)
            {
                vector pos = <(bulb % 4) * 0.5 - 0.75, (bulb / 4) * 0.5 - 0.5, 3.0>;
                vector colour = <1.0, 0.875, 0.625>;
                integer step;
                for (step = 0; step < 20; step++)
                {
                    float level = clamp(1.25 - llFabs(step - 10) * 0.1, 0.3, 1.0);
                    vector target = hsv2rgb(bulb / 12.0 + step * 0.02 * (preset + 1), 1.0 - preset * 0.0625, level);
                    colour += (target - colour) * FADE;
                    pos.z -= 0.03125; // the chain is let down as the show goes on
                    lit += colour * reach(pos);
                    glow += clamp(colour * LUMA - 0.5, 0.0, 0.2);
                }
            }
            sum = sum * 31 + llRound(lit.x * 10.0);
            sum = sum * 31 + llRound(lit.y * 10.0);
            sum = sum * 31 + llRound(lit.z * 10.0) + llRound(glow * 10.0);
        }
        llOwnerSay((string)sum);
    }
}
