# Windows that nothing was tuned on. One that prompts a change moves to `development.yaml`.
clean:
  gardner:
    {law: u_t = -4*u*u_x - 3*u^2*u_x - u_xxx, start: "0.2*waves(101, 5)", dt: 0.25, length: 48,
     points: [160], substeps: 120}
  stripes:
    {law: u_t = -0.6*u - 2*u_xx - u_xxxx + 0.4*u^2 - u^3, start: "0.25*waves(102, 10)", dt: 0.25,
     length: 50, points: [160]}
  klein_gordon:
    {law: u_tt = 2*u_xx - 0.5*u - u^3, start: "0.6*waves(103, 4); 0.4*waves(104, 3)", dt: 0.2,
     length: 25, points: [144], origin: -12.5, single: true}
  brusselator:
    {law: u_t = 0.02*u_xx + 1 - 3.6*u + u^2*v; v_t = 0.06*v_xx + 2.6*u - u^2*v, ends: [free],
     start: 1 + 0.3*cos(1.5*x) + 0.2*cos(2*x); 2.6 + 0.4*cos(x) - 0.3*cos(3.5*x), dt: 0.15,
     points: [160], stored: centres}
  porous_rod:
    {law: u_t = 0.03*(u^2)_xx, start: 1 + 0.4*cos(1.5*x) + 0.3*cos(2.5*x) - 0.2*cos(4*x), dt: 0.06,
     points: [96], ends: [free], stored: both, substeps: 40}
  clamped_reaction:
    {law: u_t = 0.05*u_xx + 1.5*u - 2*u^3, start: 0.4*sin(x) + 0.3*sin(1.5*x) - 0.25*sin(3*x),
     dt: 0.07, points: [140], ends: [fixed], stored: both, single: true}
  tides:
    {law: h_t = -(h*u)_x; u_t = -u*u_x - 1.3*h_x + 0.08*u_xx, dt: 0.06, points: [160],
     start: "1 + 0.12*waves(105, 2); 0.15*waves(106, 3)"}
  growing_surface:
    {law: h_t = 0.15*(h_xx + h_yy) + 0.4*(h_x^2 + h_y^2), start: "0.3*waves(107, 3)", dt: 0.06,
     points: [48, 48], substeps: 4}
  dyed_eddies:
    {law: w_t = invlap(w)_y*w_x - invlap(w)_x*w_y + 0.04*(w_xx + w_yy) - 0.1*w;
       s_t = invlap(w)_y*s_x - invlap(w)_x*s_y + 0.06*(s_xx + s_yy),
     start: "1.3*waves(108, 2); 1 + 0.3*waves(109, 2)", dt: 0.12, points: [40, 40], substeps: 4}
  gusty_channel:
    {law: c_t = -(0.8 + 0.3*cos(x))*c_x + 0.03*c_xx - 0.2*c, start: "1 + 0.5*waves(110, 5)",
     dt: 0.08, points: [112]}
noisy:
  noisy_undular_bore:
    {law: u_t = -u*u_x + 0.1*u_xx - 0.2*u_xxx, start: "0.8*waves(111, 3)", dt: 0.15, length: 20,
     substeps: 40, noise: 0.003}
  noisy_bistable:
    {law: u_t = 0.02*u_xx + 2*u - 2*u^3, start: "0.3*waves(112, 5)", dt: 0.06, points: [200],
     noise: 0.02}
  noisy_pendulums:
    {law: u_tt = 0.7*u_xx - sin(u), start: "1.4*waves(113, 3); 0.4*waves(114, 3)", dt: 0.25,
     length: 30, points: [160], noise: 0.001}
  noisy_light:
    {law: a_t = -b_xx + (a^2 + b^2)*b; b_t = a_xx - (a^2 + b^2)*a,
     start: "0.6*waves(115, 3); 0.4*waves(116, 3)", dt: 0.1, length: 22, substeps: 40, noise: 0.01}
  noisy_cooling_rod:
    {law: u_t = 0.04*u_xx - 0.3*u, start: sin(0.5*x) + 0.6*sin(2*x) - 0.5*sin(3.5*x), dt: 0.08,
     points: [100], ends: [fixed], stored: both, noise: 0.05}
  long_noisy_burgers:
    {law: u_t = -u*u_x + 0.05*u_xx, start: "0.5 + 0.4*waves(117, 4)", dt: 0.03, substeps: 6,
     noise: 0.04, context: 80}
  long_noisy_sound:
    {law: p_t = -2*u_x; u_t = -0.5*p_x - 0.05*u, start: "waves(118, 4); 0.5*waves(119, 4)", dt: 0.1,
     points: [64], substeps: 6, noise: 0.02, context: 200}
  noisy_spirals:
    {law: u_t = 0.04*(u_xx + u_yy) + u - (u^2 + v^2)*(u - v);
       v_t = 0.04*(v_xx + v_yy) + v - (u^2 + v^2)*(u + v),
     start: "0.5*waves(120, 2); 0.5*waves(121, 2)", dt: 0.12, points: [40, 40], substeps: 4,
     noise: 0.005}
  noisy_drum:
    {law: u_tt = 0.6*(u_xx + u_yy), start: sin(x)*sin(0.5*y) + 0.5*sin(1.5*x)*sin(2*y)
       - 0.4*sin(2.5*x)*sin(y); 0, dt: 0.15, points: [31, 31], ends: [fixed], stored: both,
     substeps: 5, noise: 0.01}
chaotic:
  falling_film:
    {law: u_t = -u*u_x - u_xx - 0.1*u_xxx - u_xxxx, start: "random(122, 8)", dt: 1.2, length: 75,
     points: [192], skip: 50, substeps: 30, single: true}
  distant_cells:
    {law: u_t = -2*u*u_x - 1.5*u_xx - 0.8*u_xxxx, start: "random(123, 6)", dt: 1.2, length: 40,
     skip: 20, substeps: 80}
  noisy_cells:
    {law: u_t = -u*u_x - u_xx - u_xxxx - 0.02*u, start: "random(124, 8)", dt: 2, length: 90,
     points: [256], skip: 30, substeps: 40, noise: 0.003}
  long_noisy_cells:
    {law: u_t = -u*u_x - u_xx - u_xxxx, start: "random(125, 4)", dt: 1, length: 36, points: [64],
     skip: 40, noise: 0.03, context: 150}
  soft_modes:
    {law: u_t = -u*u_x + 0.7*u_xx + 2*u_xxxx + u_xxxxxx, start: "0.5*random(126, 12)", dt: 1.5,
     length: 80, points: [160], skip: 60, substeps: 40, noise: 0.001}
  amplitude_turbulence:
    {law: a_t = a + a_xx - 2*b_xx - (a^2 + b^2)*(a + 1.3*b);
       b_t = b + b_xx + 2*a_xx - (a^2 + b^2)*(b - 1.3*a),
     start: "0.5*random(127, 8); 0.5*random(128, 8)", dt: 0.7, length: 80, points: [192], skip: 30,
     substeps: 50, single: true}
  replicating_pulses:
    {law: u_t = 2*u_xx - u*v^2 + 0.025*(1 - u); v_t = v_xx + u*v^2 - 0.076*v,
     start: 1 - 0.5*exp(-((x - 150)/12)^2); 0.3*exp(-((x - 153)/10)^2) + 0.1*exp(-((x - 160)/6)^2),
     dt: 15, length: 400, points: [192], skip: 150, substeps: 30, noise: 0.002}
  forced_eddies:
    {law: w_t = invlap(w)_y*w_x - invlap(w)_x*w_y + 0.035*(w_xx + w_yy) - 0.05*w + 3*sin(3*x),
     start: "2*waves(131, 3)", dt: 0.5, points: [48, 48], skip: 30, substeps: 24, noise: 0.002}
  coarse_defects:
    {law: a_t = a + a_xx - b_xx - (a^2 + b^2)*(a + 2*b); b_t = b + b_xx + a_xx - (a^2 + b^2)*(b - 2*a),
     start: "0.5*random(132, 8); 0.5*random(133, 8)", dt: 0.4, length: 90, points: [64], finer: 4,
     skip: 40, substeps: 30}
shocked:
  merging_shocks:
    {law: u_t = -u*u_x, start: "-0.2 + 0.5*waves(134, 4)", dt: 0.05, skip: 16, points: [256],
     finer: 8, stored: centres, riemann_solver: burgers_1D, constants: {efix: true}}
  breaking_late:
    {law: u_t = -u*u_x, start: "0.6 + 0.3*waves(135, 2)", dt: 0.07, points: [200], finer: 8,
     stored: centres, riemann_solver: burgers_1D, constants: {efix: true}, single: true}
  cubic_shock_ahead:
    {law: u_t = -u^2*u_x + 0.004*u_xx, start: 0.8 + 0.35*sin(x) - 0.1*sin(2*x + 1), dt: 0.06,
     finer: 12, substeps: 60}
  shock_between_walls:
    {law: u_t = -u*u_x + 0.003*u_xx, start: sin(2*x) + 0.3*sin(x), dt: 0.024, length: 3.141592653589793,
     points: [100], ends: [fixed], stored: both, finer: 10, substeps: 40}
  long_queue:
    {law: rho_t = -1.4*(rho*(1 - rho))_x, start: "0.55 + 0.15*waves(136, 3)", dt: 0.06, skip: 25,
     points: [160], finer: 8, stored: centres, riemann_solver: traffic_1D,
     constants: {umax: 1.4, efix: true}, noise: 0.005}
  bores_ahead:
    {law: h_t = -m_x; m_t = -(m^2/h + 1.5*h^2)_x, start: "2 + 0.3*waves(137, 2); 0.6*waves(138, 2)",
     dt: 0.04, points: [160], finer: 8, stored: centres, riemann_solver: shallow_roe_with_efix_1D,
     constants: {grav: 3}}
  monatomic_gas:
    {law: rho_t = -m_x; m_t = -(2*m^2/(3*rho) + 2*e/3)_x; e_t = -(5*e*m/(3*rho) - m^3/(3*rho^2))_x,
     start: "1 + 0.25*waves(139, 2); 0.3*waves(140, 2); 1.8 + 0.35*waves(141, 2)", dt: 0.05, skip: 24,
     points: [256], finer: 8, stored: centres, riemann_solver: euler_with_efix_1D,
     constants: {gamma: 1.6666666666666667}}
  noisy_bores:
    {law: h_t = -m_x; m_t = -(m^2/h + 0.75*h^2)_x, start: "1 + 0.2*waves(142, 3); 0.25*waves(143, 2)",
     dt: 0.06, skip: 20, finer: 8, stored: centres, riemann_solver: shallow_roe_with_efix_1D,
     constants: {grav: 1.5}, noise: 0.01}
  bores_2d:
    {law: h_t = -m_x - n_y; m_t = -(m^2/h + h^2)_x - (m*n/h)_y; n_t = -(m*n/h)_x - (n^2/h + h^2)_y,
     start: "1 + 0.2*waves(144, 2); 0.25*waves(145, 2); 0.25*waves(146, 2)", dt: 0.06, skip: 10,
     points: [48, 48], finer: 3, stored: centres, riemann_solver: shallow_roe_with_efix_2D,
     constants: {grav: 2}}
outside:
  internal_waves:
    {law: u_t = -u*u_x + 0.5*halflap(u)_x, start: "0.25*waves(147, 4)", dt: 0.2, length: 20,
     points: [192], substeps: 40}
  thin_film:
    {law: h_t = -0.5*(h^3*h_xxx)_x, start: "1 + 0.12*waves(148, 4)", dt: 0.05, length: 16,
     points: [48], substeps: 200}
  sinh_gordon:
    {law: u_tt = u_xx - sinh(2*u), start: "0.6*waves(149, 3); 0", dt: 0.15, length: 20}
  ignition:
    {law: u_t = 0.03*u_xx + 0.5*exp(3*u/(1 + u)) - 1.6*u, start: "0.7 + 0.25*waves(150, 4)", dt: 0.1}
  neural_field:
    {law: u_t = -u + 3*smoothed(tanh(3*u)) - 2*smoothed(smoothed(tanh(3*u))),
     start: "0.2*waves(151, 7)", dt: 0.15, length: 30, points: [192]}
  hidden_chemical:
    {law: n_t = 0.1*n_xx - 0.5*(n*c_x)_x + n*(1 - n); c_t = 0.1*c_xx + n - c, hidden: [c],
     start: "1 + 0.2*waves(152, 4); 1 + 0.2*waves(153, 4)", dt: 0.15, context: 40}
  wandering_wind:
    {law: c_t = -(sin(s) + 0.6*cos(2.3*s + x))*c_x + 0.02*c_xx; s_t = 1, hidden: [s],
     start: "waves(154, 4); 0", dt: 0.12, noise: 0.005}
  dye_alone:
    {law: w_t = invlap(w)_y*w_x - invlap(w)_x*w_y + 0.03*(w_xx + w_yy);
       s_t = invlap(w)_y*s_x - invlap(w)_x*s_y + 0.04*(s_xx + s_yy), hidden: [w],
     start: "1.5*waves(155, 3); waves(156, 2)", dt: 0.15, points: [40, 40], substeps: 4}
  tumour:
    {law: u_t = 0.01*u_xx - 0.7*u*log(u), start: 0.1*exp(1.2*cos(x) + 0.7*cos(2.5*x)), dt: 0.1,
     ends: [free], stored: centres, single: true}
edge:
  damped_cable:
    {law: u_tt = 2.25*u_xx - 0.2*u_t, start: exp(-((x - 3.3)/0.22)^2); 0, dt: 0.07, length: 6,
     points: [192], ends: [fixed], stored: centres, origin: 2}
  canal:
    {law: h_t = -2*q_x; q_t = -0.5*h_x, start: exp(-((x - 6.6)/0.45)^2); -0.3*exp(-((x - 6.6)/0.45)^2),
     dt: 0.17, length: 12, points: [180], ends: [free, fixed], stored: both}
  wave_on_a_ring:
    {law: u_tt = u_xx, start: exp(-((x - 2.8)/0.25)^2); 0, dt: 0.1, points: [160], stored: both}
  wave_escapes:
    {law: u_tt = 0.64*u_xx, start: (x - 10)*exp(-((x - 10)/0.8)^2); 0, dt: 0.4, length: 20,
     points: [160], ends: [open], single: true}
  plume_leaves:
    {law: c_t = 1.5*c_x + 0.01*c_xx - 0.1*c, start: 2*exp(-((x - 7)/0.5)^2), dt: 0.12, length: 10,
     points: [150], ends: [open], stored: centres, descending: true, noise: 0.002}
  hump_returns:
    {law: u_t = -(1 + u)*u_x + 0.01*u_xx, start: 0.3*exp(-((x - 2.4)/0.4)^2), dt: 0.13, length: 8,
     points: [256], stored: centres, origin: -4}
  invasion_at_wall:
    {law: u_t = 0.01*u_xx + 3*u - 3*u^2, start: 0.8*exp(-((x - 2.6)/0.3)^2), dt: 0.3, length: 6,
     points: [200], ends: [free], stored: both}
  heat_reaches_sink:
    {law: u_t = 0.002*u_xx, start: exp(-((x - 0.36)/0.04)^2) + 0.5*exp(-((x - 0.6)/0.03)^2), dt: 0.1,
     length: 1, points: [128], ends: [fixed], stored: both, substeps: 1}
  smoke_leaves_2d:
    {law: s_t = 0.5*s_x - 1.2*s_y + 0.004*(s_xx + s_yy), start: exp(-((x - 3.6)^2 + (y - 2.1)^2)/0.45^2),
     dt: 0.08, length: 6, points: [45, 45], ends: [open], stored: centres, substeps: 1}
real:
  # The first 140 years of E1 are those of A1B, which is in the development set.
  e1_early: {record: e1, region: {latitude: [1, 37, 2], longitude: [1, 49, 2]}, skip: 140}
  e1_late: {record: e1, region: {latitude: [0, 20], longitude: [0, 24]}, skip: 190}
  e1_long: {record: e1, region: {latitude: [12, 37], longitude: [20, 49]}, skip: 140, context: 66}
  southern_oscillation: {record: oscillation, skip: 15, context: 80}
  san_francisco_autumn: {record: san_francisco_hours, skip: 255}
  san_francisco_half_year: {record: san_francisco_hours, context: 150}
  seattle_warmth: {record: seattle_warmth, context: 140}
  employment: {record: employment, context: 64}
  shares: {record: shares, skip: 50}
